"""Time a real run beside a plain loop on transformers' Llama, on the same batches and device.

Arguments are the lab's own overrides. Without any, a machine with a GPU trains eight steps of
`scale=fineweb` on 64 sequences each, in bf16 and then in fp8 if it can, and any other trains
`scale=cpu` for 200 steps. On a CPU, each side runs on every core at once.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from fineweb_lab.cli import compose
from fineweb_lab.execution import gpus
from fineweb_lab.execution.executor import Executor
from fineweb_lab.execution.processes import available_cores
from fineweb_lab.execution.stage import Stage
from fineweb_lab.experiment.arms import build_arms
from fineweb_lab.experiment.design import run_of
from fineweb_lab.store.entries import Meta, Store
from fineweb_lab.store.tasks import Task
from fineweb_lab.training import devices
from fineweb_lab.training.batches import Batches
from fineweb_lab.training.run import Run

ON_GPU = ("scale=fineweb", "scale.steps=8", "scale.batch=64", "devices.per_node=1", "max_epochs=9")
ON_CPU = ("scale=cpu", "scale.steps=200")
WARM_UP_STEPS = 2


@dataclass(frozen=True)
class PlainLoop(Task):
    """A task, so that it runs in the same worker, with the same threads and allocator."""

    run: Run
    kind = "plain"

    @property
    def wants_gpu(self) -> bool:
        return self.run.wants_gpu

    def compute(self, folder: Path) -> Meta:
        import torch
        import transformers

        scale, device, batches = self.run.scale, self.run.numerics.kind, Batches(self.run.order)
        torch.set_num_threads(self.run.layout.threads)
        config = transformers.AutoConfig.from_pretrained(self.run.model_folder())
        with torch.device(device):
            model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32)
        optimizer = torch.optim.AdamW(model.parameters(), scale.optimizer.learning_rate)
        # Its full logits leave room for less on a GPU.
        micro_batch = min(self.run.layout.micro_batch, 4) if device == "cuda" else scale.batch
        seconds = []
        for step in range(min(scale.steps, 4) if device == "cuda" else scale.steps):
            started = time.perf_counter()
            for ids in torch.from_numpy(batches.read(step, 0, scale.batch)).split(micro_batch):
                with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
                    loss = model(ids.to(device), labels=ids.to(device), use_cache=False).loss
                loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), scale.optimizer.clip)
            optimizer.step()
            optimizer.zero_grad()
            loss.item()
            seconds.append(time.perf_counter() - started)
        return {"seconds": seconds}


def rate(run: Run, timings: list[list[float]]) -> float:
    steps = [step for seconds in timings for step in seconds[WARM_UP_STEPS:]]
    return run.scale.step_tokens / statistics.median(steps)


def ours(executor: Executor, overrides: Sequence[str]) -> tuple[list[Run], float]:
    settings = compose("recipe=raw", "branch=0", "scale.curve_points=1", *overrides)
    (arm,) = build_arms(executor, settings, {"baseline": settings.baseline})
    layout = devices.layout(settings.scale, settings.devices, executor.machine)
    count = layout.side_by_side if devices.numerics(settings.devices).kind == "cpu" else 1
    runs = [run_of(settings, arm, seed, layout) for seed in range(count)]
    executor.run_all([Stage("Training", runs, count)])
    found = rate(runs[0], [run.curve["seconds"] for run in runs])
    print(f"{runs[0].numerics}, {layout}")
    print("Losses:", *(f"{loss:.3f}" for loss in runs[0].curve["loss"][-8:]))
    print(f"Ours: {found:,.0f} tokens/s in each of {count} run(s)", flush=True)
    return runs, found


def has_fp8() -> bool:
    import torch

    return bool(find_spec("torchao")) and torch.cuda.get_device_capability() >= (8, 9)


def main() -> None:
    overrides = sys.argv[1:] or (ON_GPU if gpus.memories() else ON_CPU)
    with (
        tempfile.TemporaryDirectory() as folder,
        Executor(Store.open(folder), available_cores()) as executor,
    ):
        runs, speed = ours(executor, overrides)
        if overrides is ON_GPU and has_fp8():
            ours(executor, (*overrides, "devices.precision=fp8"))
        plain = [PlainLoop(executor.store, run) for run in runs]
        executor.run("Plain loop", plain)
        theirs = rate(runs[0], [loop.entry.meta["seconds"] for loop in plain])
        print(f"Plain loop: {theirs:,.0f} tokens/s. Ours is {speed / theirs:.2f}x.")


if __name__ == "__main__":
    from analysis import training_speed  # Workers must find the task under the module's own name.

    training_speed.main()
