"""Real runs of nanotron's trainer, on a few hundred tokens."""

import math
import weakref

import numpy as np
import psutil
import pytest
import torch

from fineweb_lab.corpus.pool.columns import ShardReader
from fineweb_lab.execution import processor
from fineweb_lab.training.model import Llama
from fineweb_lab.training.nanotron import loop
from tests.training.conftest import AS_ON_A_GPU, weights


def test_the_model_sees_exactly_its_budget_of_masked_text_and_no_token_twice(make_run, monkeypatch):
    seen, forward = [], Llama.forward
    monkeypatch.setattr(Llama, "forward", lambda self, ids: seen.append(ids) or forward(self, ids))
    run, arm = make_run("devices.micro_batch=2")
    assert run.entry.meta["tokens"] == sum(ids.numel() for ids in seen) == 12 * 4 * 32

    (selection,) = arm.corpus.selections
    texts = ShardReader(selection.shard).texts(arm.corpus.final_view(selection), selection.kept)
    assert all(text.startswith("Mail email@example.com now.") for text in texts)
    documents = [[*run.tokenizer.encode(text), run.tokenizer.end] for text in texts]
    pieces = np.load(run.order.entry.folder / "pieces.npy").tolist()
    places = [(row, start + i) for _, row, start, length in pieces for i in range(length)]
    assert len(set(places)) == len(places)
    assert torch.cat(seen).flatten().tolist() == [documents[row][i] for row, i in places]
    assert run.curve["loss"][-1] < run.curve["loss"][0] == pytest.approx(math.log(4096), abs=0.1)


@pytest.mark.parametrize("precision", ["bf16", AS_ON_A_GPU])
def test_a_finished_run_leaves_its_worker_no_weights_sockets_or_threads(
    make_run, monkeypatch, precision
):
    held, process = [], psutil.Process()
    monkeypatch.setattr(
        loop.Trainer,
        "post_train_step",
        lambda self: held.append(weakref.ref(next(self.model.parameters()))),
    )

    def after_a_run():
        make_run("devices.checkpoint_minutes=1e-9", "scale.steps=3", precision=precision)[
            0
        ].ensure()
        return np.array([process.num_fds(), process.num_threads()])

    first = after_a_run()
    assert (after_a_run() <= first).all()
    assert [weight() for weight in held] == [None] * 6


@pytest.mark.parametrize("precision", ["fp32", "bf16", AS_ON_A_GPU])
def test_a_stopped_run_resumes_to_the_same_weights(make_run, monkeypatch, precision):
    unbroken, _ = make_run(precision=precision)
    expected, losses = weights(unbroken), unbroken.curve["loss"]
    steps = []

    def stop_once_at_step_seven(self):
        steps.append(self.iteration_step)
        if steps == list(range(1, 8)):
            raise KeyboardInterrupt

    monkeypatch.setattr(loop.Trainer, "post_train_step", stop_once_at_step_seven)
    run, _ = make_run("devices.checkpoint_minutes=1e-9", precision=precision)
    with pytest.raises(KeyboardInterrupt):
        run.ensure()
    assert [path.name for path in (run.work_folder / "checkpoints").iterdir() if path.is_dir()] == [
        "6"
    ]
    torch.testing.assert_close(weights(run), expected, atol=0, rtol=0)
    assert (steps[7:], run.curve["loss"]) == (list(range(7, 13)), losses)
    assert not run.work_folder.exists()


def test_a_run_in_bf16_keeps_fp32_weights_and_trains_on_any_processor(make_run, monkeypatch):
    exact, (run, _) = make_run()[0].curve["loss"], make_run(precision="bf16")
    assert {weight.dtype for weight in weights(run).values()} == {torch.float32}
    assert exact != run.curve["loss"] == pytest.approx(exact, abs=5e-3)
    monkeypatch.setattr(processor, "flags", frozenset)
    assert make_run(precision="bf16")[0].curve["loss"] == pytest.approx(exact, abs=5e-3)


def test_a_diverged_run_stops_says_so_and_leaves_no_model(make_run):
    run, _ = make_run("scale.steps=24", "scale.optimizer.learning_rate=1e4")
    assert "the loss was" in run.diverged
    assert len(run.curve["loss"]) < 24
    assert not run.model_folder().exists()


def test_models_along_the_run_are_kept(make_run):
    run, _ = make_run("scale.curve_points=3")
    run.ensure()
    assert sorted(int(path.name) for path in run.model_folder().parent.iterdir()) == [4, 8, 12]


@pytest.mark.parametrize("setting", ["true", "false"])
def test_steps_too_small_for_bf16_still_move_the_norms(make_run, setting):
    """bf16 has nothing between 1 and 1.008, so each step of 0.0003 would be rounded away."""
    rate = "scale.optimizer={learning_rate:3e-4,final_learning_rate:3e-4}"
    given = ("scale.steps=24", rate, f"devices.fp32_accumulation={setting}")
    narrow = weights(make_run(*given, precision=AS_ON_A_GPU)[0])["model.norm.weight"]
    exact = weights(make_run(*given)[0])["model.norm.weight"].bfloat16()
    assert (exact != 1).sum() > 8
    assert (narrow == exact).float().mean() > 0.9


@pytest.mark.parametrize("change", [{"micro_batch": 3}, {"recomputes": True}])
def test_unequal_passes_and_recomputed_blocks_change_nothing(make_run, change):
    expected = make_run()[0].curve["loss"]
    assert make_run(**change)[0].curve["loss"] == pytest.approx(expected, abs=1e-5)
