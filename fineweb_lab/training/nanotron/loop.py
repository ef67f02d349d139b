"""One run of nanotron's `DistributedTrainer`, in one process or in each of torchrun's."""

import json
import math
import os
import shutil
import sys
import time
from collections.abc import Iterator
from typing import Any

import torch
import torch.distributed as dist

from fineweb_lab.execution import progress, stopping
from fineweb_lab.execution.ahead import ahead
from fineweb_lab.store.disk import write_atomically
from fineweb_lab.training.batches import Batches
from fineweb_lab.training.export import export_model, import_weights
from fineweb_lab.training.job import CHECKPOINT, Job
from fineweb_lab.training.model import Llama
from fineweb_lab.training.nanotron import patches as nanotron
from fineweb_lab.training.nanotron.config import write_config
from fineweb_lab.training.nanotron.optimizer import AdamW, Gradients
from fineweb_lab.training.scale import ImportedShape

DIVERGED_RATIO, DIVERGED_STEPS = 1.5, 10
"""A loss this many times that of guessing, for this many steps in a row, will not come back."""
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp8": torch.bfloat16}


class DivergedError(Exception):
    pass


class Model(nanotron.NanotronModel):
    def __init__(self, job: Job, parallel_context: Any) -> None:
        super().__init__()
        self.parallel_context, self.job = parallel_context, job
        self.llama = Llama(job.scale.model, DTYPES[job.numerics.precision])
        self.llama.recomputes = job.layout.recomputes
        self.passes = job.layout.passes(job.scale.batch, dist.get_rank())

    def init_model_randomly(self, config: Any) -> None:
        if isinstance(shape := self.llama.shape, ImportedShape):
            import_weights(self.llama, shape.checkpoint.folder)
        else:
            self.llama.initialise(self.job.order.seed)

    def new_optimizer(self) -> tuple[AdamW, Gradients]:
        job, weights = self.job, dict(self.get_named_params_with_correct_tied())
        gradients = Gradients(weights, DTYPES[job.numerics.gradients], self.passes)
        return AdamW(weights, gradients, job.scale.optimizer, job.layout.sharded), gradients

    def forward(self, ids: torch.Tensor) -> dict[str, torch.Tensor]:
        # nanotron averages over passes and then over ranks, as if all had as many sequences.
        weight = len(ids) * self.passes * self.job.layout.processes / self.job.scale.batch
        return {"loss": self.llama(ids) * weight}


class Trainer(nanotron.trainer.DistributedTrainer):
    """Adds a loss curve, a stop on divergence, and checkpoints by the clock, to nanotron's loop."""

    def __init__(self, job: Job, device: torch.device) -> None:
        self.job, self.device, self.is_first = job, device, dist.get_rank() == 0
        self.checkpoints = job.work_folder / "checkpoints"
        super().__init__(
            str(write_config(job, self.checkpoints, dist.get_rank())),
            model_class=lambda parallel_context, **_: Model(job, parallel_context),
        )

    def post_init(self) -> None:
        self.curve: dict[str, list[float]] = {"loss": [], "seconds": []}
        self.saved_at, self.global_batch_size = time.monotonic(), self.job.scale.batch
        if self.init_checkpoint_path:
            self.curve = json.loads((self.init_checkpoint_path / "curve.json").read_text())
            # nanotron would take the first step after a resume with a learning rate of 0.
            rates = self.lr_scheduler.get_last_lr()
            for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
                group["lr"] = rate
        if self.job.numerics.precision == "fp8":
            self.unwrapped_model.llama.multiply_in_fp8()
        if self.job.layout.compile:
            self.unwrapped_model.llama.compile_blocks()

    def batches(self) -> Iterator[dict[str, torch.Tensor]]:
        """Yield this process's share of each step, so the global batch suits any layout."""
        order = self.job.order
        share = self.job.layout.share(order.batch, dist.get_rank())
        steps = range(self.start_iteration_step - self.job.first_step, order.steps)
        source = Batches(order)

        def read(step: int) -> torch.Tensor:
            return torch.from_numpy(source.read(step, share.start, len(share)))

        # A CPU has no core to spare for it.
        for ids in map(read, steps) if self.device.type == "cpu" else ahead(read, steps):
            for part in ids.to(self.device).split(self.micro_batch_size):
                yield {"ids": part}

    def train_step_logs(self, outputs: Any, loss_avg: torch.Tensor) -> None:
        scale, step, losses = self.job.scale, self.iteration_step, self.curve["loss"]
        losses.append(loss_avg.item())
        self.curve["seconds"].append(time.time() - self.iteration_start_time)
        hopeless = DIVERGED_RATIO * math.log(scale.model.vocabulary)
        is_finite = math.isfinite(losses[-1] + self.grad_norm_unclipped.item())
        if not is_finite or min(losses[-min(DIVERGED_STEPS, scale.steps) :]) > hopeless:
            raise DivergedError(f"the loss was {losses[-1]:.3g} at step {step}")
        if self.is_first:
            self._record(step)
        is_due, must_stop = self._requests()
        if (is_due or must_stop) and step < self.job.last_step:
            self.save_checkpoint()
            if must_stop:
                raise stopping.Stopped

    def _record(self, step: int) -> None:
        scale, done, steps = self.job.scale, step - self.job.first_step, self.job.order.steps
        progress.report(done / steps)
        latest = {name: values[-1] for name, values in self.curve.items()}
        with self.job.live_curve.open("a") as lines:
            lines.write(json.dumps({"step": step, **latest}) + "\n")
        if step % max(scale.steps // 200, 10) == 0 or self.curve["seconds"][-1] > 1:
            rate = scale.step_tokens / self.curve["seconds"][-1]
            print(
                f"step {step}: loss {self.curve['loss'][-1]:.4f}, {rate:,.0f} tokens/s", flush=True
            )
            reached = json.dumps([self.job.title, done, steps])
            write_atomically(self.job.work_folder / "progress.json", reached)
        if step in self.job.export_steps:
            folder = self.job.work_folder / "models" / str(step)
            export_model(self.unwrapped_model.llama, self.job.tokenizer, scale.sequence, folder)

    def _requests(self) -> list[bool]:
        """Return whether a checkpoint is due and whether to stop, alike in every process."""
        is_due = time.monotonic() - self.saved_at > 60 * self.job.layout.checkpoint_minutes
        requests = [is_due, self.is_first and stopping.is_asked()]
        if dist.get_world_size() == 1:
            return requests
        shared = torch.tensor(requests, dtype=torch.int32, device=self.device)
        dist.broadcast(shared, 0)
        return list(shared.bool().tolist())

    def post_training(self) -> None:
        if self.job.keeps_checkpoint:
            self.checkpoints = self.job.work_folder / CHECKPOINT
            self.config.checkpoints.checkpoints_path = self.checkpoints
            self.save_checkpoint()

    def post_save_checkpoint(self) -> None:
        """Mark the checkpoint whole, then prune the others."""
        dist.barrier()
        if self.is_first:
            newest = self.checkpoints / str(self.iteration_step)
            write_atomically(newest / "curve.json", json.dumps(self.curve))
            stopping.note_saved()
            for folder in self.checkpoints.iterdir():
                if folder.is_dir() and folder != newest:
                    shutil.rmtree(folder)
        self.saved_at = time.monotonic()


def train(job: Job, gpu: int) -> None:
    """Train from the newest whole checkpoint, and leave the models and `result.json`."""
    on_gpu = job.numerics.kind == "cuda"
    device = (
        torch.device("cuda", gpu % torch.cuda.device_count()) if on_gpu else torch.device("cpu")
    )
    torch.set_num_threads(job.layout.threads)
    if on_gpu:
        torch.cuda.set_device(device)
    nanotron.use_device(device)
    _join_group(device, job.layout.processes)
    with nanotron.forgetting_the_run(), torch.enable_grad():
        try:
            _train_to_the_end(Trainer(job, device))
        finally:
            dist.destroy_process_group()
            if (
                job.layout.compile
            ):  # Or the next run's sizes would count towards its limit of eight.
                torch.compiler.reset()


def _train_to_the_end(trainer: Trainer) -> None:
    diverged = None
    try:
        trainer.train(trainer.batches())
    except DivergedError as error:
        diverged = str(error)
    if trainer.is_first:
        tokens = trainer.consumed_train_samples * trainer.sequence_length
        result = {"curve": trainer.curve, "diverged": diverged, "tokens": tokens}
        write_atomically(trainer.job.work_folder / "result.json", json.dumps(result))


def _join_group(device: torch.device, processes: int) -> None:
    if processes == 1:
        os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1")
        # Alone, a run needs no rendezvous, and gloo has no reason to listen beyond this machine.
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
        alone = dist.HashStore()  # type: ignore[attr-defined]
        dist.init_process_group("gloo", store=alone, rank=0, world_size=1)
    elif device.type == "cuda":  # Unless it is named, each process would also open GPU 0.
        dist.init_process_group("nccl", device_id=device)
    else:
        dist.init_process_group("gloo")
