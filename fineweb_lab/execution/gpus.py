"""The GPUs of this machine."""

import os
import shutil
from functools import cache
from typing import Any

from fineweb_lab.execution.processes import worker_rank


@cache
def memories() -> tuple[int, ...]:
    """Return each visible GPU's bytes. Without a driver, torch is not even imported."""
    if not shutil.which("nvidia-smi") and not os.path.exists("/dev/nvidiactl"):
        return ()
    import torch

    count = torch.cuda.device_count()
    return tuple(torch.cuda.get_device_properties(i).total_memory for i in range(count))


def device_kind(asked: str | None) -> str:
    return asked or ("cuda" if memories() else "cpu")


def own_device(kind: str) -> Any:
    """Return the torch device of this worker. Several may share a GPU."""
    import torch

    return torch.device(f"cuda:{worker_rank() % len(memories())}" if kind == "cuda" else "cpu")


def varied_attention() -> Any:
    """Return a context for inputs of many shapes, for each of which cuDNN would make a new plan."""
    from torch.nn.attention import SDPBackend, sdpa_kernel

    return sdpa_kernel(
        [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    )
