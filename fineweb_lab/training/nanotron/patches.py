"""nanotron 0.4 on today's torch, on a GPU or a CPU. Import nanotron through this module."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

from fineweb_lab.imports import standing_in


def _placeholder(name: str, *classes: str) -> None:
    module = sys.modules[name] = ModuleType(name)
    for class_name in classes:
        setattr(module, class_name, type(class_name, (), {}))


def _import_trainer() -> ModuleType:
    # nanotron.logging and nanotron.config.config import one another, and only for annotations.
    _placeholder("nanotron.config")
    _placeholder("nanotron.config.config", "LoggingArgs")
    import nanotron.logging

    del sys.modules["nanotron.config"], sys.modules["nanotron.config.config"]
    # Its own models need flash-attn compiled. Ours is passed as `model_class` instead.
    _placeholder("nanotron.models.llama", "LlamaForTraining", "RotaryEmbedding")
    _placeholder("nanotron.models.starcoder2", "Starcoder2ForTraining")
    # Its data loader imports datasets and transformers, seconds of work, for a loader we replace.
    _placeholder("nanotron.dataloader", "sanity_check_dataloader")
    with standing_in({"wandb": None}):
        import nanotron.trainer

    return nanotron.trainer


trainer: Any = _import_trainer()

from nanotron import distributed, random  # noqa: E402
from nanotron.models import NanotronModel  # noqa: E402
from nanotron.parallel import context  # noqa: E402
from nanotron.parallel.parameters import NanotronParameter  # noqa: E402
from nanotron.serialize import main as saving  # noqa: E402

__all__ = ["NanotronModel", "forgetting_the_run", "trainer", "use_device"]

# It would start a W&B run of its own if wandb had been imported already.
trainer.wandb = None
# This would move each batch to "cuda", wherever the model is.
trainer.sanity_check_dataloader = lambda dataloader, **_: dataloader
trainer.log_memory = lambda logger: None
# The checks on saving and loading broadcast every tensor through CUDA.
trainer.save = partial(trainer.save, sanity_checks=False)
# See optimizer.py.
trainer.init_optimizer_and_grad_accumulator = lambda model, **_: model.new_optimizer()
trainer.load_optimizer = lambda optimizer, root_folder, **_: optimizer.load(root_folder / "adamw")
saving.save_optimizer = lambda optimizer, root_folder, **_: optimizer.save(root_folder / "adamw")
# Loading weights writes to them in place, which autograd refuses.
_Trainer = trainer.DistributedTrainer
_Trainer._load_model_checkpoint = torch.no_grad()(_Trainer._load_model_checkpoint)
# It takes the device from LOCAL_RANK, so runs side by side would all land on GPU 0.
context.ParallelContext.set_device = lambda self: None


def _reduce_if_needed(tensor: torch.Tensor, group: Any = None, **arguments: Any) -> Any:
    """Upstream waits on a group of one, and rounds the initial weights by averaging equal ones."""
    if torch.distributed.get_world_size(group) == 1 or isinstance(tensor, NanotronParameter):
        return None
    return torch.distributed.all_reduce(tensor, group=group, **arguments)


distributed.all_reduce = _reduce_if_needed
# It searches the model for weights that are tied across stages at every step. Ours has one stage.
trainer.sync_tied_weights_gradients = lambda **_: None


@contextmanager
def forgetting_the_run() -> Iterator[None]:
    """Its caches would keep each run's sockets and threads for as long as the worker."""
    gc.freeze()  # So that only the run's own objects are searched.
    try:
        yield
    finally:
        distributed.get_rank.cache_clear()
        distributed.get_global_rank.cache_clear()
        gc.collect()
        gc.unfreeze()


class _TorchOn:
    """torch, for modules that name "cuda" as the device of the tensors that they make."""

    def __init__(self, device: torch.device) -> None:
        self.device = lambda _: device
        for name in ("tensor", "empty", "zeros"):
            setattr(self, name, partial(_make, getattr(torch, name), device))
        if device.type == "cpu":
            calls = ("memory_allocated", "max_memory_allocated", "max_memory_reserved")
            calls += ("empty_cache", "synchronize", "is_available")  # type: ignore[assignment]
            self.cuda = SimpleNamespace(**dict.fromkeys(calls, lambda: 0))

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, name)


def _make(constructor: Any, device: torch.device, /, *arguments: Any, **options: Any) -> Any:
    return constructor(*arguments, **options | {"device": device})


def use_device(device: torch.device) -> None:
    """Point nanotron at a device. It knows only CUDA, and builds only its own pipeline blocks."""

    def build_model(model_builder: Any, dtype: torch.dtype, **_: Any) -> Any:
        with torch.device("meta"):
            model = model_builder().to(dtype)
        model.to_empty(device=device)
        for module in model.modules():
            for name, weight in module.named_parameters(recurse=False):
                setattr(module, name, NanotronParameter(weight))
        model.input_pp_rank = model.output_pp_rank = 0
        return model

    trainer.build_model = build_model
    for module in (trainer, random):
        module.torch = _TorchOn(device)
