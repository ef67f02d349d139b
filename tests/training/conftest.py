import shutil
from dataclasses import replace

import pytest
from safetensors.torch import load_file

from fineweb_lab.cli import compose
from fineweb_lab.experiment.arms import build_arms
from fineweb_lab.experiment.design import run_of
from fineweb_lab.training import devices
from tests.support import TINY, prose, write_jsonl

AS_ON_A_GPU = "bf16 weights"
"""With the optimiser's copy of them in fp32."""


@pytest.fixture
def make_run(executor, tmp_path):
    rows = ({"text": f"Mail jo{n}@site.org now. {prose(n)[:400]}"} for n in range(30))
    path = write_jsonl(tmp_path / "in.jsonl", rows)

    def make_run(*overrides, base=TINY, precision="fp32", **layout):
        overrides = (f"devices.precision={precision[:4]}", *overrides)
        source = ("source=files", f"source.path={path}", "recipe=raw", "recipe.pii={emails:true}")
        settings = compose(*source, "devices.kind=cpu", *base, *overrides)
        (arm,) = build_arms(executor, settings, {"baseline": settings.baseline})
        found = devices.layout(settings.scale, settings.devices, executor.machine)
        run = run_of(settings, arm, 0, replace(found, **layout))
        if precision == AS_ON_A_GPU:
            vars(run.numerics)["weights"] = "bf16"
        shutil.rmtree(run.store.root / run.name, ignore_errors=True)
        return run, arm

    return make_run


def weights(run):
    run.ensure()
    return load_file(run.model_folder() / "model.safetensors")
