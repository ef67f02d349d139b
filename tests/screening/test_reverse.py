"""The replay against nanotron, and its derivative against training again."""

import re
import shutil
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

from fineweb_lab.cli import compose
from fineweb_lab.execution import stopping
from fineweb_lab.experiment.arms import build_arms
from fineweb_lab.experiment.runner import TrialRunner
from fineweb_lab.experiment.screening.objective import Objective
from fineweb_lab.experiment.screening.passes import ReversePass
from fineweb_lab.experiment.starting import started
from fineweb_lab.experiment.trial import Trial
from fineweb_lab.tokens.tokenizer import load_tokenizer
from fineweb_lab.training.export import import_weights
from fineweb_lab.training.model import Llama
from fineweb_lab.training.replay.reverse import Reversal
from fineweb_lab.training.replay.schedule import learning_rate
from fineweb_lab.training.replay.stability import has_ended, stable_steps
from fineweb_lab.training.replay.steps import Steps
from tests.screening.conftest import SMALL
from tests.support import prose, write_jsonl

CPU = torch.device("cpu")
OWN_MODEL = re.compile(r"scale\.(model|tokenizer)")
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=NEEDS_GPU)]


@pytest.fixture
def trial(executor, tmp_path, monkeypatch):
    """Train the baseline with nanotron."""
    monkeypatch.chdir(tmp_path)

    def trial(*overrides, base=SMALL):
        given = compose(*base, "language_model=packaged", "devices.kind=cpu", *overrides)
        settings = started(executor.store, given)
        arms = build_arms(executor, settings, settings.every_variant)
        runner = TrialRunner(executor, settings)
        (run,) = runner.design.runs(executor, [(arms[0], 0)], arms[0], runner.layout)
        run.ensure()
        return Trial(arms[0], run, runner.items)

    return trial


def objective_of(steps, trial, metric="bits_per_byte"):
    return Objective(steps.model, trial.run.tokenizer, 32, trial.items, metric).gradient


def replayed(steps):
    state, losses = steps.first_state(), []
    for step in range(steps.job.first_step, steps.job.last_step):
        state, taken = steps.forward(step, state)
        losses.append(float(taken.losses[:, 1:].mean()))
    return state.weights, losses


@pytest.mark.parametrize(
    "overrides",
    [
        ("branch=0.4",),
        ("branch=0", "scale.optimizer.decay=cosine", "scale.optimizer.final_learning_rate=1e-3"),
        ("branch=0.2", "scale.optimizer.decay=wsd", "devices.micro_batch=2"),
    ],
)
@pytest.mark.parametrize("device", DEVICES)
def test_the_replay_is_nanotrons_run_to_rounding(trial, overrides, device):
    run = trial(*overrides, f"devices.kind={device}").run
    steps, theirs = Steps(run, torch.device(device)), Llama(run.scale.model)
    weights, losses = replayed(steps)
    import_weights(theirs, run.model_folder())
    assert losses == pytest.approx(run.curve["loss"][run.first_step :], abs=1e-5)
    assert (weights - steps.model.flattened(theirs.parameters())).abs().max() < 2e-5
    assert (weights - steps.first_state().weights).abs().max() > 1e-2


@pytest.mark.parametrize("metric", ["bits_per_byte", "heldout_bits_per_byte", "acc_norm"])
def test_the_score_is_lightevals_and_its_gradient_raises_it(trial, tmp_path, metric):
    write_jsonl(tmp_path / "held.jsonl", [{"text": prose(n)[:600]} for n in (500, 501)])
    found = trial("eval.tasks=[arc,piqa]", "eval.heldout=held.jsonl")
    steps = Steps(found.run, CPU)
    weights, objective = replayed(steps)[0], objective_of(steps, found, metric)
    score, gradient = objective(weights)
    assert score == pytest.approx(found.scores().mean(metric), abs=1e-5)
    size = (0.3 if metric == "acc_norm" else 0.01) / float(gradient.norm())
    up, down = (objective(weights + side * size * gradient)[0] for side in (1, -1))
    assert up > down
    if metric != "acc_norm":
        assert (up - down) / (2 * size) == pytest.approx(float(gradient @ gradient), rel=0.01)


@pytest.mark.parametrize("clip", [0.05, 100])
@pytest.mark.parametrize("device", DEVICES)
def test_the_derivative_is_what_retraining_gives(trial, tmp_path, clip, device):
    found = trial(f"scale.optimizer.clip={clip}", f"devices.kind={device}")
    run, steps = found.run, Steps(found.run, torch.device(device))
    objective, usual = objective_of(steps, found), steps.factors
    values = Reversal(steps, objective, tmp_path / "work").run().values
    every = range(run.first_step, run.last_step)
    assert len(values) == len(every)

    def score(chosen, change):
        def factors(step):
            own = np.repeat(chosen[step - run.first_step], steps.pieces(step)["length"])
            return usual(step) * usual(step).new_tensor(1 + change * own).view(-1, 32)

        steps.factors = factors
        return objective(replayed(steps)[0])[0]

    rows = [steps.pieces(step)["row"] for step in every]
    for chosen in (
        [own % 4 == 0 for own in rows],
        [own % 3 == 1 for own in rows],
        [np.full(len(own), place < 2) for place, own in enumerate(rows)],
    ):
        predicted = sum(own @ mask for own, mask in zip(values, chosen, strict=True))
        retrained = (score(chosen, 0.03) - score(chosen, -0.03)) / 0.06
        assert predicted == pytest.approx(retrained, rel=0.01, abs=3e-5)


@pytest.mark.parametrize("last_call", [7, 27, 40])
def test_a_stopped_pass_resumes_to_the_same_values(trial, monkeypatch, last_call):
    found = trial()
    task = ReversePass(found.run.store, found.run, found.items, "bits_per_byte")
    calls, at = [], Steps._at
    monkeypatch.setattr(Steps, "_at", lambda *given: calls.append(1) or at(*given))
    expected, whole = task.pieces, len(calls)
    task.store.delete(task.name)
    calls.clear()
    with monkeypatch.context() as patch, pytest.raises(stopping.Stopped):
        patch.setattr(stopping, "is_asked", lambda: len(calls) >= last_call)
        replace(task).ensure()
    assert (replace(task).pieces == expected).all()
    assert len(calls) == whole
    assert not task.work_folder.exists()


def test_the_states_in_memory_and_on_disk_are_the_root_of_the_steps(trial, tmp_path, monkeypatch):
    found = trial("scale.steps=80", "branch=0.2")
    steps, forward, held, most = Steps(found.run, CPU), Steps.forward, [], []

    def watched(*given):
        state, taken = forward(*given)
        held.append(weakref.ref(state.weights))
        most.append(sum(one() is not None for one in held))
        return state, taken

    monkeypatch.setattr(Steps, "forward", watched)
    Reversal(steps, objective_of(steps, found), tmp_path / "work").run()
    assert 8 <= max(most) <= 10
    assert len(list((tmp_path / "work").glob("*.pt"))) == 9


@pytest.mark.parametrize("seed", range(5))
def test_growth_beyond_the_learning_rates_is_unstable(seed):
    scale, noise = compose().scale, np.random.default_rng(seed).lognormal(0, 0.25, 340)
    rates = np.array([learning_rate(scale, step) for step in range(399, 59, -1)])
    assert stable_steps(scale, noise) == 340
    lasting = [rates[n::-1] @ (0.1 * 0.9 ** np.arange(n + 1)) for n in range(340)]
    assert stable_steps(scale, noise * lasting) == 340
    chaotic = noise * np.exp(np.maximum(np.arange(340) - 200, 0) / 15)
    assert stable_steps(scale, chaotic) in (200, 220)
    assert has_ended(scale, chaotic[:240])
    assert not has_ended(scale, [*noise[:120], *[1e6] * 8])
    assert stable_steps(scale, [*noise[:45], np.nan]) == 40


@pytest.mark.parametrize("tied", [True, False])
def test_a_checkpoint_is_replayed_and_differentiated_too(trial, executor, tmp_path, tied):
    torch.manual_seed(0)
    sizes = {"hidden_size": 24, "intermediate_size": 40, "num_hidden_layers": 1, "vocab_size": 320}
    heads = {"num_attention_heads": 3, "num_key_value_heads": 1}
    config = transformers.LlamaConfig(**sizes, **heads, tie_word_embeddings=tied)
    transformers.LlamaForCausalLM(config).save_pretrained(tmp_path / "model")
    shutil.copyfile(load_tokenizer(executor.store, cut_to=300).path, "model/tokenizer.json")
    found = trial("start_from=model", base=[one for one in SMALL if not OWN_MODEL.match(one)])
    steps = Steps(found.run, CPU)
    assert replayed(steps)[1] == pytest.approx(found.run.curve["loss"], abs=1e-5)
    objective, usual = objective_of(steps, found), steps.factors
    values = Reversal(steps, objective, tmp_path / "work").run().values
    scores = []
    for change in (0.03, -0.03):
        steps.factors = lambda step, change=change: usual(step) * (1 + change * (step == 20))
        scores.append(objective(replayed(steps)[0])[0])
    assert values[-10].sum() == pytest.approx(-np.diff(scores)[0] / 0.06, rel=0.02, abs=3e-5)
