"""Set the memory estimate beside the peak of the real trainer, on one GPU of 80 GB.

Each case takes two steps of two passes, in the layout that the lab chooses for those cards, with
torch held to the card's size. Of several GPUs the first is real, and the others are a fake group.
Arguments are the numbers of the cases to run.
"""

import os
import sys
import tempfile
from contextlib import suppress
from unittest.mock import patch

import torch
import torch.distributed as dist
from torch.testing._internal.distributed.fake_pg import FakeStore

from fineweb_lab.cli import compose
from fineweb_lab.execution import stopping
from fineweb_lab.execution.choice import Machine
from fineweb_lab.execution.executor import Executor
from fineweb_lab.experiment.arms import build_arms
from fineweb_lab.experiment.design import run_of
from fineweb_lab.store.entries import Store
from fineweb_lab.training import devices
from fineweb_lab.training.nanotron import loop
from fineweb_lab.training.run import Run

H100, A100_40, SMALL = 85.0e9, 42.4e9, 17e9
CASES = [
    (1, H100, "scale=fineweb"),
    (1, H100, "scale=fineweb devices.compile=false"),
    (8, H100, "scale=fineweb"),
    (8, H100, "scale=fineweb devices.compile=false"),
    (1, A100_40, "scale=fineweb"),
    (8, SMALL, "scale=fineweb"),
    (1, H100, "scale=fineweb devices.precision=fp8"),
    (1, H100, "scale=150m"),
]


def join_fakes(_: torch.device, processes: int) -> None:
    os.environ.update(RANK="0", WORLD_SIZE=str(processes))
    dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=processes)


def stop_at_two(trainer: loop.Trainer) -> None:
    if trainer.iteration_step == 2:
        raise stopping.Stopped


def peaks(run: Run, card: float) -> tuple[int, int]:
    """Return the most that torch's tensors took, and the most that it held for them."""
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    whole = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction((card - devices.CONTEXT_BYTES["cuda"]) / whole)
    run.order.ensure()
    run.work_folder.mkdir(parents=True, exist_ok=True)
    with (
        patch.object(loop, "_join_group", join_fakes),
        patch.object(loop.Trainer, "post_train_step", stop_at_two),
        patch.object(loop.Trainer, "_requests", lambda _: [False, False]),
        suppress(stopping.Stopped),
    ):
        loop.train(run, 0)
    return torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Executor(Store.open(folder)) as executor:
        for count, card, overrides in [CASES[int(n)] for n in sys.argv[1:]] or CASES:
            given = ("recipe=raw", "max_epochs=99", "scale.curve_points=1", *overrides.split())
            full, machine = compose(*given), Machine((int(card),) * count, 16, 10**11)
            layout = devices.layout(full.scale, full.devices, machine)
            batch = 2 * layout.micro_batch * layout.processes
            short = compose(*given, "scale.steps=3", f"scale.batch={batch}")
            (arm,) = build_arms(executor, short, {"baseline": short.baseline})
            run = run_of(short, arm, 0, layout)
            estimate = devices.footprint(run.scale, run.numerics, layout).peak(layout.micro_batch)
            used, held = peaks(run, card)
            ways = [name for name in ("sharded", "recomputes") if getattr(layout, name)]
            print(
                f"{count} x {card / 1e9:.0f} GB, {overrides}, {layout.micro_batch} a pass {ways}: "
                f"estimated {estimate / 1e9:.1f} GB, peak {used / 1e9:.1f} "
                f"({estimate / used - 1:+.1%}), held {held / 1e9:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
