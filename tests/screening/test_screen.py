"""The command, and what the other commands make of its screen."""

import json
from pathlib import Path

import pytest
import yaml

from fineweb_lab.cli import compose
from fineweb_lab.errors import LabError
from fineweb_lab.evaluation.items import Items
from fineweb_lab.experiment.screening.passes import ReversePass
from fineweb_lab.experiment.screening.workload import screen_work
from fineweb_lab.training.replay.steps import Steps
from fineweb_lab.training.run import Run
from tests.screening.conftest import MARKUP, SIGNALS, SMALL
from tests.support import lab, results, write_jsonl

SWEEP = ("experiment=sweep", "sweep.rule=digit_ratio", "sweep.values=[0.1,0.6,0.74,0.9]")


def computed(executor, kind):
    return [task for task in executor.computed if isinstance(task, kind)]


def test_it_finds_the_planted_junk_and_training_confirms_it(command, executor):
    screen = command("screen", *SMALL, SIGNALS, "screen.by=[kind,host]")
    best, found = screen.rules[0], results("out")
    assert (best.signal, best.drop_if) == ("digit_ratio", ">")
    assert best.interval[1] < 0
    assert [r["predicted"] for r in found["rules"]] == sorted(r.predicted for r in screen.rules)
    assert screen.constant == ["table_line_ratio"]
    assert screen.groups["kind"][-1].value == MARKUP
    assert screen.groups["kind"][0].predicted > 0 > screen.groups["kind"][-1].interval[1]
    assert {group.value for group in screen.groups["host"]} == {f"s{n}.org" for n in range(5)}
    assert (screen.screen.steps, screen.tokens_computed) == (18, 2 * 30 * 512)
    seen = {item.id for item in computed(executor, ReversePass)[0].items.all}

    Path("pasted.yaml").write_text(f"rules:\n  {best.recipe_line}")
    built = command("build", *SMALL[:2], "recipe=pasted.yaml", "out=built")
    assert 1 - built.tokens_out / built.tokens_in == pytest.approx(best.removes, abs=0.12)

    given = ("experiment=out/screened.yaml", "seeds=2", "placebo=false", "out=confirmed")
    outcome = command(*given, "devices.precision=fp32")
    assert (outcome.seeds, outcome.branch, outcome.tokens_per_run) == ([2, 3], 0.4, 30 * 512)
    assert seen.isdisjoint(item.id for item in Items.of(executor.store, compose(*given).eval).all)
    for proposed, variant in zip(screen.variants, outcome.variants[1:], strict=True):
        assert (variant.name, variant.predicted) == (
            proposed.name,
            pytest.approx(proposed.predicted),
        )
    assert 0.4 < outcome.variants[1].delta / best.predicted < 2.5
    assert f"{best.predicted:+.4f}" in Path("confirmed/tables/predictions.md").read_text()


def test_it_shares_trunks_with_experiments_and_computes_nothing_twice(command, executor):
    command(*SMALL, "+variants.a.recipe.rules.digit_ratio.threshold=0.1", "placebo=false")
    planned = screen_work(executor, compose(*SMALL, "language_model=packaged"), "cpu")
    assert (planned.passes, planned.passes_cached, planned.trunks_to_train) == (2, 0, 0)
    first = command("screen", *SMALL, SIGNALS, "out=screen")
    assert (len(computed(executor, Run)), len(computed(executor, ReversePass))) == (0, 2)
    assert screen_work(executor, compose(*SMALL, "language_model=packaged"), "cpu").hours == 0
    again = command("screen", *SMALL, SIGNALS, "out=screen")
    assert (executor.computed, again.rules, again.tokens_computed) == ([], first.rules, 0)

    rows = [json.loads(line) for line in Path("in.jsonl").read_text().splitlines()]
    write_jsonl(Path("split/a.jsonl"), rows[150:])
    write_jsonl(Path("split/b.jsonl"), rows[:150])
    split = command("screen", *SMALL, "source.path=split", SIGNALS, "out=screen")
    assert not computed(executor, ReversePass)
    assert [r.predicted for r in split.rules] == pytest.approx([r.predicted for r in first.rules])


def test_own_signals_are_screened_and_combined_within_a_share(command):
    Path("mine.py").write_text("def tags(text):\n    return text.count('<') and len(text)\n")
    rules = {
        "tags": {"function": "mine.py:tags", "drop_if": "<", "threshold": None},
        "chance": {"column": "n", "drop_if": "<", "threshold": None},
    }
    Path("mine.yaml").write_text(yaml.safe_dump({"rules": rules}))
    given = (
        "recipe=mine.yaml",
        "screen.signals=[tags,chance,digit_ratio]",
        "screen.most_removed=0.2",
    )
    given = ("screen", *SMALL, *given, "screen.tested=2")
    (alone,) = command(*given, "screen.together=0.2").variants
    screen = command(*given, "screen.together=0.4")
    assert alone.predicted == screen.rules[0].predicted
    clear = {(r.signal, r.drop_if) for r in screen.rules if r.interval[1] < 0}
    assert clear == {("tags", ">"), ("digit_ratio", ">")}
    first, second, both = screen.variants
    assert first.removes <= 0.2 < both.removes <= 0.4
    assert first.removes + second.removes - both.removes < min(first.removes, second.removes) / 2
    assert both.predicted < min(first.predicted, second.predicted)
    variants = compose("experiment=out/screened.yaml").variants
    assert list(variants["combined"].recipe.active_rules) == [first.name, second.name]


def test_only_the_stable_steps_are_used_and_too_few_are_refused(command, executor, monkeypatch):
    backward = Steps.backward

    def chaotic_before(last):
        def grown(self, step, *rest):
            adjoint, values, reach = backward(self, step, *rest)
            return adjoint, values * 10.0 ** max(last - step, 0), reach

        monkeypatch.setattr(Steps, "backward", grown)

    given = ("screen", *SMALL, SIGNALS, "scale.steps=50", "branch=0", "seeds=1")
    chaotic_before(26)
    screen = command(*given)
    assert (screen.screen.steps, screen.steps_unstable) == (24, 26)
    assert abs(screen.rules[0].predicted) < 1
    assert "unstable over the 26 steps" in Path("out/report.html").read_text()
    assert compose("experiment=out/screened.yaml").branch == 0.52
    chaotic_before(42)
    with pytest.raises(LabError, match=r"only the last 8 of 50 steps.*learning_rate= from 0.005"):
        command(*given, "first_seed=1")


def test_a_learning_rate_that_makes_training_chaotic_is_refused(command):
    wild = ("scale.optimizer.learning_rate=1", "scale.optimizer.final_learning_rate=1")
    with pytest.raises(LabError, match="training is chaotic"):
        command("screen", *SMALL, SIGNALS, *wild, "scale.steps=100", "scale.batch=4", "seeds=1")


@pytest.mark.integration
def test_ray_gives_the_local_predictions(command, tmp_path):
    pytest.importorskip("ray")
    given = ("screen", *SMALL, SIGNALS, "seeds=1", "devices.kind=cpu")
    done = lab(tmp_path, *given, "executor=ray", "executor.workers=1", "out=ray")
    assert done.returncode == 0, done.stderr
    expected = [rule.predicted for rule in command(*given).rules]
    assert [rule["predicted"] for rule in results("ray")["rules"]] == pytest.approx(expected)


def test_a_budgeted_sweep_starts_from_the_screen(command, executor):
    with pytest.raises(LabError, match="first run `screen`"):
        command(*SWEEP, *SMALL, "sweep.max_runs=1")
    command("screen", *SWEEP, *SMALL, SIGNALS, "sweep.max_runs=1", "out=screen")
    result = command(*SWEEP, *SMALL, "sweep.max_runs=1", "placebo=false")
    assert (result.sweep.search_runs, result.runs_trained, result.seeds) == (0, 4, [2, 3])
    assert result.variants[1].name == "digit_ratio=0.1"
    assert result.variants[1].predicted < 0
    result = command(*SWEEP, *SMALL, "sweep.max_runs=2", "placebo=false", "seeds=1")
    assert (result.sweep.search_runs, result.seeds) == (2, [3])
    with pytest.raises(LabError, match="first run `screen`"):
        command(*SWEEP, *SMALL, "sweep.max_runs=1", "eval.tasks=[siqa]")


def test_nothing_is_predicted_for_text_that_the_screen_never_read(command):
    strict = "recipe.rules.digit_ratio.threshold=0.1"
    command("screen", *SMALL, SIGNALS, strict, "seeds=1", "out=screen")
    assert "looser rule cannot be predicted" in Path("screen/report.html").read_text()
    changes = {
        "looser": "rules.digit_ratio.threshold=0.9",
        "repeated": "repeat={by:kind,times:{prose:2}}",
        "edited": "pii={emails:true}",
        "stricter": "rules.character_count.threshold=130",
    }
    variants = [f"+variants.{name}.recipe.{change}" for name, change in changes.items()]
    result = command(*SMALL, strict, *variants, "seeds=1", "placebo=false")
    assert [v.name for v in result.variants if v.predicted is not None] == ["stricter"]
    write_jsonl(Path("more.jsonl"), [{"text": "Another file."}])
    more = ("source.path=[in.jsonl,more.jsonl]", variants[-1], "seeds=1", "placebo=false")
    assert command(*SMALL, strict, *more).screen is None


def test_a_documents_copies_are_valued_together(command):
    given = ("screen", *SMALL, "screen.signals=[]", "screen.by=[kind]", "seeds=1")
    shares = [
        {group.value: group.removes for group in command(*given, *more).groups["kind"]}["prose"]
        for more in ((), ("recipe.repeat={by:kind,times:{prose:3}}",))
    ]
    assert shares[1] > 1.5 * shares[0]


def test_discover_needs_no_better_corpus(command):
    given = ("discover", "discover.worse=in.jsonl", *SMALL[3:])
    found = command(*given, "discover.tested=1")
    digits = next(one for one in found.candidates if one.signal == "digit_ratio")
    assert digits.drop_if == ">"
    assert digits.predicted < 0.8 * found.candidates[0].predicted < 0
    assert len(compose("experiment=out/discovered.yaml").variants) == 1
    with pytest.raises(LabError, match=r"does not use devices\.precision with discover\.better"):
        command(*given, "discover.better=in.jsonl")
    with pytest.raises(LabError, match=r"does not use discover\.most_lost without"):
        command(*given, "discover.most_lost=0.2")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["scale=fineweb"], r"needs [\d,]+ GB of main memory.*smaller scale="),
        ([*SMALL, "screen.signals=[digit_ration]"], "Did you mean 'digit_ratio'"),
        ([*SMALL, SIGNALS, "screen.by=[kinds]"], "Did you mean 'kind'"),
        ([*SMALL, "eval.half=first"], "second half"),
        ([*SMALL, "placebo=false"], "screen does not use placebo"),
    ],
)
def test_what_cannot_work_is_refused_before_any_training(command, executor, given, message):
    with pytest.raises(LabError, match=message):
        command("screen", *given)
    assert not computed(executor, Run)
