"""Set the memory estimate beside the peak of two training steps on an H100.

Each case has the layout that the lab chooses for those cards. Of several GPUs the first is
measured, and the others are a fake group. Without a GPU the steps are traced and their kernels
compiled, which needs a CUDA build of torch. Arguments are the numbers of the cases to run.
"""

import gc
import sys

import torch
import torch.distributed as dist
from torch.testing._internal.distributed.fake_pg import FakeStore

from analysis import pretend_h100
from fineweb_lab.cli import compose
from fineweb_lab.execution.choice import Machine
from fineweb_lab.training import devices
from fineweb_lab.training.model import Llama
from fineweb_lab.training.nanotron.optimizer import AdamW, Gradients
from fineweb_lab.training.scale import Scale

H100, A100_40, SMALL = 85.0e9, 42.4e9, 17e9
CASES = [
    (1, H100, "scale=fineweb"),
    (1, H100, "scale=fineweb devices.compile=false"),
    (8, H100, "scale=fineweb"),
    (8, H100, "scale=fineweb devices.compile=false"),
    (1, A100_40, "scale=fineweb"),
    (8, A100_40, "scale=fineweb"),
    (8, SMALL, "scale=fineweb"),
    (1, H100, "scale=fineweb devices.precision=fp8"),
    (1, H100, "scale=150m"),
]


def two_steps(scale: Scale, chosen: devices.Numerics, layout: devices.Layout) -> None:
    torch.set_default_dtype(torch.bfloat16)
    with torch.device("cuda"):
        model = Llama(scale.model, torch.bfloat16)
    torch.set_default_dtype(torch.float32)
    weights = dict(model.named_parameters())
    gradients = Gradients(weights, torch.float32, 1)
    optimizer = AdamW(weights, gradients, scale.optimizer, layout.sharded)
    model.recomputes = layout.recomputes
    if chosen.precision == "fp8":
        model.multiply_in_fp8()
    if layout.compile:
        model.compile_blocks()
    ids = torch.randint(scale.model.vocabulary, (layout.micro_batch, scale.sequence), device="cuda")
    for _ in range(2):
        gradients.backward(model(ids))
        gradients.sync_gradients_across_dp()
        optimizer.step()


def measured(scale: Scale, chosen: devices.Numerics, layout: devices.Layout, card: float) -> int:
    """torch is held to the card's size, so this fails if the run would not fit."""
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    whole = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction((card - devices.CONTEXT_BYTES["cuda"]) / whole)
    two_steps(scale, chosen, layout)
    return torch.cuda.max_memory_allocated()


def traced(scale: Scale, chosen: devices.Numerics, layout: devices.Layout, card: float) -> int:
    with pretend_h100.pretending(), pretend_h100.Memory() as memory:
        two_steps(scale, chosen, layout)
    return memory.peak


def main() -> None:
    peak = measured if torch.cuda.is_available() else traced
    if not torch.version.cuda:
        sys.exit("This needs a CUDA build of torch.")
    for count, card, overrides in [CASES[int(n)] for n in sys.argv[1:]] or CASES:
        settings = compose("devices.kind=cuda", *overrides.split())
        scale, chosen = settings.scale, devices.numerics(settings.devices)
        layout = devices.layout(scale, settings.devices, Machine((int(card),) * count, 16, 10**11))
        estimate = devices.footprint(scale, chosen, layout).peak(layout.micro_batch)
        dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=layout.processes)
        used = peak(scale, chosen, layout, card)
        dist.destroy_process_group()
        torch.compiler.reset()
        gc.collect()
        ways = "".join(f", {name}" for name in ("sharded", "recomputes") if getattr(layout, name))
        print(
            f"{count} x {card / 1e9:.0f} GB, {overrides}, {layout.micro_batch} a pass{ways}: "
            f"estimated {estimate / 1e9:.1f} GB, {peak.__name__} {used / 1e9:.1f} "
            f"({estimate / used - 1:+.1%})",
            flush=True,
        )
    if peak is traced:
        print(f"{len(pretend_h100.kernels)} kernels were compiled for sm_90.")


if __name__ == "__main__":
    main()
