"""An H100 for a machine that has a CUDA build of torch and no driver.

Tensors have sizes and no values. Inductor writes its real kernels and Triton compiles them for
sm_90, but none is launched.
"""

import ctypes
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
from torch._subclasses import FakeTensorMode, fake_tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

H100 = SimpleNamespace(
    name="NVIDIA H100",
    gcnArchName="",
    major=9,
    minor=0,
    multi_processor_count=132,
    regs_per_multiprocessor=65_536,
    max_threads_per_multi_processor=2048,
    shared_memory_per_block=49_152,
    shared_memory_per_block_optin=232_448,
    shared_memory_per_multiprocessor=233_472,
    warp_size=32,
    total_memory=85_000_000_000,
    L2_cache_size=50 << 20,
)
HOOKS, HAS_PRIMARY_CONTEXT = 128, 4
"""More than the virtual methods of torch's `CUDAHooks`, and the place of that one among them."""
INDUCTOR = {
    "compile_threads": 1,
    "force_disable_caches": True,
    "joint_graph_constant_folding": False,
}
kernels: set[str] = set()
"""The hashes of those that have been compiled."""


class Memory(TorchDispatchMode):
    """Adds up the GPU's storages for as long as each lives."""

    def __init__(self) -> None:
        super().__init__()
        self.live = self.peak = 0
        self._seen: weakref.WeakSet[Any] = weakref.WeakSet()

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(self, operation: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if operation is torch.ops.aten._scaled_mm.out:  # It has no fake, and makes nothing.
            return kwargs["out"]
        result = operation(*args, **(kwargs or {}))
        for tensor in tree_leaves(result):
            is_on_gpu = (
                isinstance(tensor, fake_tensor.FakeTensor) and tensor.fake_device.type == "cuda"
            )
            if is_on_gpu and (storage := tensor.untyped_storage()) not in self._seen:
                self._seen.add(storage)
                self._add(storage.nbytes())
                weakref.finalize(storage, self._add, -storage.nbytes())
        return result

    def _add(self, size: int) -> None:
        self.live += size
        self.peak = max(self.peak, self.live)


def _compile_only(tuner: Any, *_: Any, **__: Any) -> None:
    tuner._precompile_worker()
    kernels.add(tuner.fn.src)


def _flash(q: Any, k: Any, v: Any, is_causal: bool, enable_gqa: bool) -> Any:
    return torch.ops.aten._scaled_dot_product_flash_attention(q, k, v, is_causal=is_causal)[0]


@cache
def _claim_a_context() -> None:
    """Autograd asks the driver for one from C++, where only the method's address can be changed."""
    library = ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / "libtorch_cpu.so"))
    get_hooks = library["_ZN2at6detail12getCUDAHooksEv"]
    get_hooks.restype = ctypes.POINTER(ctypes.POINTER(ctypes.c_void_p))
    hooks, yes = get_hooks(), ctypes.CFUNCTYPE(ctypes.c_bool)(lambda: True)
    methods = (ctypes.c_void_p * HOOKS)(*hooks[0][:HOOKS])
    methods[HAS_PRIMARY_CONTEXT] = ctypes.cast(yes, ctypes.c_void_p)
    hooks[0] = methods
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((methods, yes)))  # They must outlive Python.


@contextmanager
def pretending() -> Iterator[None]:
    from torch._dynamo.device_interface import CudaInterface
    from torch._inductor.runtime import triton_helpers
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner
    from triton.backends.compiler import GPUTarget
    from triton.runtime import driver

    _claim_a_context()
    guards = torch._C._dynamo.guards
    answers = [
        (torch.cuda, "get_device_properties", H100),
        (torch.cuda, "current_device", 0),
        (torch.cuda, "_lazy_init", None),
        (torch.cuda, "set_device", None),
        (torch.cuda, "synchronize", None),
        (torch.cuda, "_DeviceGuard", nullcontext()),
        (torch._C, "_cuda_getCurrentRawStream", 0),
        (fake_tensor, "init_gpu_context", None),
        (CudaInterface, "is_available", True),
        (CudaInterface, "is_bf16_supported", True),
        (CudaInterface, "current_device", 0),
        (CudaInterface, "get_device_properties", H100),
        (CudaInterface.Worker, "get_device_properties", H100),
        (CachingAutotuner, "run", None),
        (triton_helpers, "set_driver_to_gpu", None),
    ]
    functions = [
        (CachingAutotuner, "precompile", _compile_only),
        (torch.nn.functional, "scaled_dot_product_attention", _flash),
        (
            guards,
            "_empty_strided_cuda",
            lambda s, t, d: torch.empty_strided(s, t, dtype=d, device="cuda"),
        ),
        (
            guards,
            "_reinterpret_tensor",
            lambda x, s, t, o=0: x.as_strided(s, t, x.storage_offset() + o),
        ),
    ]
    driver.set_active(SimpleNamespace(get_current_target=lambda: GPUTarget("cuda", 90, 32)))
    with ExitStack() as stack:
        for owner, name, answer in answers:
            stack.enter_context(patch.object(owner, name, lambda *_, it=answer, **__: it))
        for owner, name, function in functions:
            stack.enter_context(patch.object(owner, name, function))
        stack.enter_context(torch._inductor.config.patch(INDUCTOR))
        stack.enter_context(torch.autograd.set_multithreading_enabled(False))
        stack.enter_context(FakeTensorMode(allow_non_fake_inputs=True))
        yield
