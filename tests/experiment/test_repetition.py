"""Training on a corpus that repeats, and on pools that a target shrinks."""

from collections import Counter

import numpy as np
import pytest

from fineweb_lab.cli import compose
from fineweb_lab.errors import LabError
from fineweb_lab.experiment.arms import build_arms, with_placebo
from fineweb_lab.experiment.design import Design
from fineweb_lab.training import token_order
from fineweb_lab.training.batches import Batches
from fineweb_lab.training.devices import ONE_PROCESS
from tests.support import results, write_jsonl

BATCH = 10
SCALE = ("scale.steps=20", f"scale.batch={BATCH}", "scale.sequence=4", "devices.kind=cpu")
TRIPLED = "+variants.more.recipe.repeat={by:q,ranges:{0:3,1:1}}"
QUARTER = "+variants.harsh.recipe.rules.q={column:q,drop_if:'>',threshold:0}"


@pytest.fixture
def read(executor, tmp_path):
    """Return the numbers of the documents in each step of each arm. Each is one sequence."""

    def read(*overrides, documents=1000, seed=0):
        texts = ("".join(f" {digit}" for digit in f"{n:03d}") for n in range(documents))
        rows = ({"id": n, "text": text, "q": n % 4} for n, text in enumerate(texts))
        source = ("source=files", f"source.path={write_jsonl(tmp_path / 'in.jsonl', rows)}")
        settings = compose(*source, "recipe=raw", *SCALE, *overrides)
        arms = with_placebo(build_arms(executor, settings, settings.every_variant), settings)
        runs = Design(settings).runs(executor, [(a, seed) for a in arms], arms[0], ONE_PROCESS)
        digit = {arms[0].index.tokenizer.encode(f" {d}")[0]: str(d) for d in range(10)}
        return [
            [
                [int("".join(digit[t] for t in row[:3])) for row in batch.tolist()]
                for order in (stretch.order for stretch in run.stretches)
                for batch in (Batches(order).read(n, 0, BATCH) for n in range(order.steps))
            ]
            for run in runs
        ]

    return read


def counts(steps):
    return Counter(number for step in steps for number in step)


def shared(ours, theirs):
    return sum(len({*a} & {*b}) for a, b in zip(ours, theirs, strict=True)) / counts(ours).total()


@pytest.mark.parametrize("strand_tokens", [10**9, 400])
@pytest.mark.parametrize("branch", [0, 0.4])
def test_copies_raise_a_groups_share_and_the_rest_stays_paired(
    read, monkeypatch, branch, strand_tokens
):
    monkeypatch.setattr(token_order, "STRAND_TOKENS", strand_tokens)
    first, shares = round(20 * branch), []
    for seed in range(4):
        baseline, more, _ = read(TRIPLED, f"branch={branch}", seed=seed)
        assert all(len(set(step)) == BATCH for step in more)
        assert not branch or not counts(more[:first]) & counts(more[first:])
        assert shared(more[first:], baseline[first:]) > 0.4  # A third are copies.
        shares += [number % 4 == 0 for step in more[first:] for number in step]
    assert np.mean(shares) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("seed", range(5))
def test_a_run_that_reads_every_row_has_no_two_copies_in_a_step(read, seed):
    repeat = "recipe.repeat={by:q,ranges:{0:7,1:1}}"
    (steps, _) = read(repeat, documents=80, seed=seed)
    assert all(len(set(step)) == BATCH for step in steps)
    seen = counts(steps)
    assert sum(seen[n] for n in range(0, 80, 4)) >= 137
    assert len(seen) == 80


def test_a_target_makes_each_arm_repeat_as_it_would_at_full_size(read):
    target = ("target.tokens=2e12", "target.pool_tokens=1e12")
    baseline, harsh, placebo = read(QUARTER, *target)
    assert Counter(counts(baseline).values()) == {2: 100}
    for arm in (harsh, placebo):
        assert len(counts(arm)) == 25
        assert set(counts(arm).values()) <= {7, 8, 9}
    assert len(counts(harsh).keys() & counts(baseline).keys()) >= 20
    assert not counts(baseline) & counts(read(QUARTER, *target, seed=1)[0])


def test_a_target_holds_for_branches_copies_and_mixes(read, executor, tmp_path):
    mix = "+variants.mix.mix=[{weight:1},{recipe:{repeat:{by:q,ranges:{1:0}}},weight:1}]"
    target = ("target.tokens=1e12", "target.pool_tokens=5e11")
    baseline, _ = read(*target, "branch=0.4")
    assert not counts(baseline[:8]) & counts(baseline[8:])
    assert len(counts(baseline)) == 100
    settings = compose(
        "source=files",
        f"source.path={tmp_path}/in.jsonl",
        "recipe=raw",
        *SCALE,
        TRIPLED,
        mix,
        *target,
    )
    arms = build_arms(executor, settings, settings.every_variant)
    runs = Design(settings).runs(executor, [(arm, 0) for arm in arms], arms[0], ONE_PROCESS)
    sizes = [sum(d["length"].sum() for d in run.order.portions[-1][0].shards()) for run in runs]
    assert sizes[:2] == pytest.approx([400, 600], abs=2)
    assert sum(part.tokens_available for part in arms[2].mix) == pytest.approx(400, abs=1)
    whole = [body.tokens for body, _ in arms[2].index.portions(800)]
    pools = [body.tokens for body, _, _ in runs[2].order.portions]
    assert pools == pytest.approx([size / 10 for size in whole], abs=3)


def test_in_a_pool_that_is_not_used_up_copies_are_as_likely_as_any_row(read):
    target = ("target.tokens=1", "target.pool_tokens=2")
    seen = sum((counts(read(TRIPLED, *target, seed=seed)[1]) for seed in range(2)), Counter())
    assert sum(seen[n] for n in range(0, 1000, 4)) / 400 == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("target.tokens=1e9", "needs both"),
        ("target.tokens=0 target.pool_tokens=1", "greater than 0"),
        ("target.tokens=1e9 target.pool_tokens=1e6", "only 20 steps"),
        ("target.tokens=2 target.pool_tokens=1 max_epochs=4", "8 times, and max_epochs=4"),
        ("target.tokens=1 target.pool_tokens=99 scale.steps=50", "source is so small"),
        ("+variants.a.target.tokens=1", "changes target.tokens"),
    ],
)
def test_a_target_that_cannot_be_met_is_refused(read, overrides, message):
    with pytest.raises(LabError, match=message):
        read(QUARTER, *overrides.split())


def test_a_sweep_with_a_target_reports_its_epochs_and_has_its_own_board(run, command, tmp_path):
    sweep = ("experiment=sweep", "sweep.rule=gopher_short_doc", "sweep.removed=[0.5]", "seeds=1")
    run(*sweep, "branch=0", variant=None)
    result = run(*sweep, "target.tokens=4e9", "target.pool_tokens=2e9", variant=None)
    baseline, harsh, _ = results(tmp_path / "out")["variants"]
    assert (result.branch, baseline["epochs"]) == (0, 2)
    assert harsh["epochs"] == pytest.approx(2 / harsh["tokens_kept_fraction"], rel=0.02)
    assert ["target"] in [other.differs_in for other in result.across_scales]
