"""Runs on several ranks, with a GPU's options on CPU tensors."""

import os
from dataclasses import replace
from functools import partial

import pytest
import torch
import torch.distributed as dist
from hypothesis import given
from hypothesis import strategies as st
from torch._dynamo.backends.debugging import aot_eager
from torch.testing._internal.distributed.fake_pg import FakeStore

from fineweb_lab.execution import stopping
from fineweb_lab.training.batches import Batches
from fineweb_lab.training.devices import Float8
from fineweb_lab.training.nanotron import loop
from fineweb_lab.training.nanotron.optimizer import owners
from tests.training.conftest import AS_ON_A_GPU, weights

OFTEN = "devices.checkpoint_minutes=1e-9"


@pytest.fixture
def graphs(monkeypatch):
    """The graphs that are compiled. They run without a compiler."""
    found = []

    def backend(graph, inputs):
        found.append(graph)
        return aot_eager(graph, inputs)

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    return found


@pytest.fixture
def first_of_eight(monkeypatch):
    """Train rank 0 of eight in this process. The others are fakes, which agree with it."""

    def join(device, processes):
        os.environ.update(RANK="0", WORLD_SIZE=str(processes))
        dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=processes)

    def train(run):
        with monkeypatch.context() as patch:
            patch.setattr(loop, "_join_group", join)
            patch.setattr("fineweb_lab.training.run.train", loop.train)
            return run.curve["loss"]

    return train


def test_eight_ranks_compile_one_graph_for_all_blocks_and_have_the_losses_of_one_process(
    make_run, graphs, first_of_eight, monkeypatch
):
    read = Batches.read
    monkeypatch.setattr(Batches, "read", lambda self, step, _, count: read(self, step, 0, count))
    alone = make_run(precision=AS_ON_A_GPU)[0]
    expected, order = alone.curve["loss"], Batches(alone.order)
    assert not graphs

    monkeypatch.setattr(Batches, "read", lambda _, *part: read(order, *part))
    spread = ("scale.batch=32", "max_epochs=9", "devices.per_node=8", "devices.micro_batch=2")
    run, _ = make_run(*spread, "devices.compile=true", precision=AS_ON_A_GPU)
    assert first_of_eight(run) == pytest.approx(expected, abs=5e-3)
    attentions = [graph.code.count("scaled_dot_product_attention(") for graph in graphs]
    assert attentions == [1, 0]  # The block, and the loss.


def test_a_sharded_rank_holds_only_its_share_of_the_optimiser(
    make_run, first_of_eight, monkeypatch
):
    held = []

    def count(self):
        state = self.optimizer.get_base_optimizer().state
        held.append(sum(one["exp_avg"].numel() for one in state.values()))

    monkeypatch.setattr(loop.Trainer, "post_train_step", count)
    sizes = ("scale.steps=3", "scale.batch=8", "scale.model.layers=40", "devices.per_node=8")
    run, _ = make_run(*sizes, sharded=True)
    first_of_eight(run)
    assert held[-1] == pytest.approx(run.scale.model.parameters / 8, rel=0.05)


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=40), st.integers(1, 9))
def test_no_rank_owns_a_whole_weight_more_than_another(sizes, ranks):
    found = owners({str(n): size for n, size in enumerate(sizes)}, ranks)
    loads = [sum(sizes[int(n)] for n in found if found[n] == rank) for rank in range(ranks)]
    assert sum(loads) == sum(sizes)
    assert max(loads) - min(loads) <= max(sizes)


@pytest.mark.integration
def test_two_nodes_with_unequal_shares_agree_with_one_process(make_run, tmp_path, monkeypatch):
    alone = make_run("scale.batch=5")[0].curve["loss"]
    twice = tmp_path / "twice.sh"
    twice.write_text('"$@" & "$@" && wait $!')
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")
    nodes = ("devices.nodes=2", f"devices.launcher=[sh,{twice}]", "devices.micro_batch=2")
    run, _ = make_run("scale.batch=5", *nodes)
    assert [run.layout.passes(5, rank) for rank in range(2)] == [1, 2]
    assert run.curve["loss"] == pytest.approx(alone, abs=1e-5)


@pytest.mark.integration
def test_zero_1_equals_zero_0_and_resumes_on_any_number_of_processes(
    make_run, tmp_path, monkeypatch
):
    def run(processes, **layout):
        spread = (f"devices.per_node={processes}", "devices.micro_batch=2")
        return make_run(*spread, OFTEN, precision=AS_ON_A_GPU, **layout)[0]

    def stop_after_one_step(run):
        (tmp_path / "stop").touch()
        with pytest.raises(stopping.Stopped):
            run.ensure()
        (tmp_path / "stop").unlink()
        return [path.parent.name for path in run.work_folder.glob("checkpoints/*/curve.json")]

    monkeypatch.setenv("FINEWEB_LAB_STOP", str(tmp_path / "stop"))
    expected = weights(run(2))
    assert stop_after_one_step(run(2, sharded=True)) == ["1"]
    assert stop_after_one_step(run(1)) == ["2"]
    torch.testing.assert_close(weights(run(2, sharded=True)), expected, atol=0, rtol=0)


def test_fp8_trains_through_nanotron_compiled_and_exports_the_same_model(
    make_run, graphs, monkeypatch
):
    """A CPU rounds to fp8 as a GPU does, and then multiplies in fp32."""
    from torchao import float8

    emulated = float8.Float8LinearConfig(emulate=True)
    convert = partial(float8.convert_to_float8_training, config=emulated)
    monkeypatch.setattr(float8, "convert_to_float8_training", convert)
    in_bf16, _ = make_run(precision=AS_ON_A_GPU)
    run = replace(
        in_bf16,
        numerics=Float8("cpu", "fp8", False, "any"),
        layout=replace(in_bf16.layout, compile=True),
    )
    assert (
        in_bf16.curve["loss"] != run.curve["loss"] == pytest.approx(in_bf16.curve["loss"], abs=0.02)
    )
    assert weights(run).keys() == weights(in_bf16).keys()
    assert len(graphs) == 2
