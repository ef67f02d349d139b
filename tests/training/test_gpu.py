"""What only a GPU can show. `make gpu-check` runs these."""

import pytest
import torch
import torch.distributed as dist

from fineweb_lab.evaluation.backend import SharedContextModel
from fineweb_lab.training.nanotron import loop
from tests.support import prose
from tests.training.conftest import weights

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
GPU = "devices.kind=cuda"


@pytest.mark.parametrize(
    ("precision", "settings", "layout", "tolerance"),
    [
        ("fp32", (), {}, 1e-4),
        ("bf16", (), {}, 0.01),
        ("bf16", ("devices.fp32_accumulation=false",), {"micro_batch": 3}, 0.01),
        ("bf16", (), {"compile": True, "recomputes": True}, 0.01),
        ("fp8", (), {"compile": True}, 0.02),
    ],
)
def test_a_gpu_agrees_with_the_cpu(make_run, precision, settings, layout, tolerance):
    if precision == "fp8" and torch.cuda.get_device_capability() < (8, 9):
        pytest.skip("this GPU has no fp8")
    on_cpu = make_run()[0].curve["loss"]
    on_gpu = make_run(GPU, *settings, precision=precision, **layout)[0].curve["loss"]
    assert on_gpu == pytest.approx(on_cpu, abs=tolerance)


def test_a_stopped_run_resumes_to_within_rounding(make_run, monkeypatch):
    expected, stops = weights(make_run(GPU, precision="bf16")[0]), [7]

    def stop(self):
        if stops == [self.iteration_step]:
            raise KeyboardInterrupt(stops.pop())

    monkeypatch.setattr(loop.Trainer, "post_train_step", stop)
    run, _ = make_run(GPU, "devices.checkpoint_minutes=1e-9", precision="bf16")
    with pytest.raises(KeyboardInterrupt):
        run.ensure()
    torch.testing.assert_close(weights(run), expected, atol=1e-3, rtol=0.01)


def test_nanotron_starts_and_saves_under_nccl(make_run, monkeypatch):
    expected, join = make_run(GPU)[0].curve["loss"], loop._join_group
    world = {"RANK": "0", "WORLD_SIZE": "1", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0"}
    backends = set()
    for name, value in world.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(loop, "_join_group", lambda device, _: join(device, 2))
    monkeypatch.setattr(loop.Trainer, "post_train_step", lambda _: backends.add(dist.get_backend()))
    run, _ = make_run(GPU, "devices.checkpoint_minutes=1e-9")
    assert run.curve["loss"] == pytest.approx(expected, abs=1e-4)
    assert backends == {"nccl"}


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="one GPU")
def test_two_gpus_agree_with_one(make_run):
    alone = make_run(GPU)[0].curve["loss"]
    run, _ = make_run(GPU, "devices.per_node=2", sharded=True)
    assert run.curve["loss"] == pytest.approx(alone, abs=1e-4)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("bf16", 1e-4)])
def test_a_gpu_scores_as_the_cpu_does(make_run, precision, tolerance):
    run, _ = make_run(GPU, precision=precision)
    run.ensure()
    ids = run.tokenizer.encode(prose(0))
    pairs = [(ids[:20], ids[start : start + 30]) for start in range(20, 200, 30)]
    on_cpu, on_gpu = (
        SharedContextModel(run.model_folder(), torch.device(kind)).score(pairs)
        for kind in ("cpu", "cuda")
    )
    assert on_gpu == pytest.approx(on_cpu, rel=tolerance)
