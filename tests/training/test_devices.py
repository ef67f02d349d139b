import pytest

from fineweb_lab.cli import compose
from fineweb_lab.errors import LabError
from fineweb_lab.execution.choice import Machine
from fineweb_lab.store.keys import digest
from fineweb_lab.training import devices

H100, A100_40 = 85_000_000_000, 42_400_000_000


@pytest.fixture
def layout(monkeypatch):
    def layout(gpus, *overrides):
        monkeypatch.setattr(devices.gpus, "memories", lambda: tuple(gpus))
        settings = compose(*overrides)
        return devices.layout(settings.scale, settings.devices, Machine(tuple(gpus), 4, 24e9))

    return layout


def test_the_papers_model_spreads_over_every_gpu_in_bf16(layout):
    found = layout([H100] * 8, "scale=fineweb")
    assert (found.per_node, found.side_by_side, found.micro_batch, found.compile) == (8, 1, 8, True)
    assert devices.numerics(devices.Devices()) == devices.Numerics("cuda", "bf16", True)


@pytest.mark.parametrize(("flags", "found"), [({"avx512_bf16"}, "bf16"), ({"avx512f"}, "fp32")])
def test_a_cpu_trains_in_bf16_if_it_has_it_and_as_asked_otherwise(monkeypatch, flags, found):
    monkeypatch.setattr(devices.processor, "flags", lambda: flags)
    chosen = [devices.numerics(devices.Devices("cpu", asked)) for asked in (None, "fp32", "bf16")]
    assert [numerics.precision for numerics in chosen] == [found, "fp32", "bf16"]
    assert {numerics.weights for numerics in chosen} == {"fp32"}


def test_small_runs_go_side_by_side_and_the_smallest_share_a_gpu_uncompiled(layout):
    medium, tiny = layout([H100] * 8, "scale=150m", "scale.steps=600"), layout([H100], "scale=cpu")
    assert (medium.per_node, medium.side_by_side, medium.compile) == (1, 8, True)
    assert (tiny.side_by_side, tiny.compile) == (4, False)
    on_cores = layout([], "scale=cpu")
    assert (on_cores.side_by_side, on_cores.threads) == (4, 1)


@pytest.mark.parametrize("count", range(1, 9))
def test_any_number_of_gpus_shares_out_each_sequence_once(layout, count):
    found = layout([H100] * count, "scale=fineweb")
    shares = [found.share(1024, rank) for rank in range(count)]
    assert [sequence for share in shares for sequence in share] == list(range(1024))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1
    assert found.micro_batch >= 4


@pytest.mark.parametrize(
    ("gpus", "sharded", "recomputes"),
    [
        ([H100], False, False),
        ([A100_40], False, False),
        ([A100_40] * 8, True, False),
        ([25e9] * 4, True, False),
        ([17e9] * 8, True, True),
    ],
)
def test_memory_is_saved_without_a_flag_and_recomputing_comes_last(
    layout, gpus, sharded, recomputes
):
    found = layout(gpus, "scale=fineweb")
    assert (found.sharded, found.recomputes) == (sharded, recomputes)


def test_fp8_is_in_the_key(layout):
    chosen = [devices.numerics(devices.Devices("cuda", name)) for name in ("bf16", "fp8")]
    assert len(set(map(digest, chosen))) == 2
    assert (chosen[1].weights, chosen[1].gradients) == ("bf16", "fp32")


@pytest.mark.parametrize(
    ("gpus", "overrides", "message"),
    [
        ([24e9], "scale=fineweb", r"needs about 3\d\.\d GB on each device, which has 24"),
        ([], "scale=fineweb", r"would take [\d,]+ days.*devices.allow_slow=true"),
        ([], "devices.kind=cuda", "0 can be seen"),
        ([H100], "scale=fineweb devices.micro_batch=256", "a smaller devices.micro_batch="),
        ([], "devices.per_node=9", "8 sequences is too few for 9 devices"),
        ([], "devices.precision=fp8", "needs a GPU"),
        ([], "devices.nodes=2", "needs devices.launcher="),
    ],
)
def test_what_cannot_work_is_refused_with_the_remedy(layout, gpus, overrides, message):
    with pytest.raises(LabError, match=message):
        layout(gpus, *overrides.split())


def test_runs_that_fit_only_alone_take_turns(layout):
    found = layout([], "scale=fineweb", "scale.steps=2", "scale.batch=1", "scale.model.layers=12")
    assert found.side_by_side == 1
