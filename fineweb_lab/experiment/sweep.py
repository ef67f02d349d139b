"""Sweeps over one rule's threshold."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from fineweb_lab.config.options import Options
from fineweb_lab.config.settings import Settings, Sweep, Variant
from fineweb_lab.corpus.inspection.quantiles import thresholds_removing
from fineweb_lab.errors import LabError, unknown
from fineweb_lab.execution.executor import Executor
from fineweb_lab.experiment.arms import Arm, build_arms, build_corpora
from fineweb_lab.experiment.deciding import decide
from fineweb_lab.experiment.recipe_lines import recipe_line
from fineweb_lab.experiment.results import SweepPoint, SweepResult, VariantResult
from fineweb_lab.experiment.runner import TrialRunner
from fineweb_lab.experiment.screening import predicting, stored
from fineweb_lab.store.entries import Store
from fineweb_lab.verdicts import search


def check(settings: Settings, sweep: Sweep) -> tuple[str, int]:
    """Return the rule and the number of thresholds, or refuse a sweep that cannot run."""
    if settings.variants:
        raise LabError("An experiment has either `variants` or a `sweep`. Remove one of them.")
    if not sweep.rule:
        raise LabError("A sweep needs sweep.rule=, such as short_line_ratio.")
    if sweep.rule not in settings.recipe.rules:
        raise unknown("rule", sweep.rule, settings.recipe.rules)
    if bool(sweep.values) == bool(sweep.removed):
        raise LabError(
            "A sweep needs either thresholds, as 'sweep.values=[0.5,0.67]', or shares of tokens "
            "to remove, as 'sweep.removed=[0.05,0.1]'."
        )
    count = len(set(sweep.values or sweep.removed or ()))
    # Whether a screen is this baseline's shows only once the corpus is built.
    if isinstance(settings, Options) and not Store.open(settings.workdir, True).names(
        stored.FOLDER
    ):
        _require_a_round(sweep.max_runs, count)
    return sweep.rule, count


def _require_a_round(budget: int | None, thresholds: int) -> None:
    if budget and budget <= thresholds:
        raise LabError(
            f"sweep.max_runs={budget} is too few for one round of {thresholds} thresholds and the "
            f"baseline. Give at least {thresholds + 1}, or fewer thresholds. Or first run `screen` "
            "with the same arguments, which stands in for that round."
        )


def round_sizes(store: Store, settings: Settings, sweep: Sweep, baseline: Arm | None) -> list[int]:
    """Return how many runs each round of a budgeted sweep would get."""
    is_screened = bool(baseline and stored.find(store, baseline.corpus, settings))
    return search.round_sizes(check(settings, sweep)[1], sweep.max_runs or 0, is_screened)


def variants(executor: Executor, settings: Settings, sweep: Sweep) -> dict[str, Variant]:
    """Return the baseline, which has the rule off, and a variant for each distinct threshold."""
    rule, _ = check(settings, sweep)
    at, first = partial(at_threshold, settings, rule), settings.baseline_name
    values: Sequence[float] = sweep.values or ()
    if sweep.removed:
        (corpus,) = build_corpora(executor, settings, {first: at(None)})
        values = thresholds_removing(executor, corpus, rule, sweep.removed)
    return {first: at(None)} | {variant_name(rule, v): at(v) for v in sorted(set(values))}


def at_threshold(settings: Settings, rule: str, threshold: float | None) -> Variant:
    return Variant(settings.source, settings.recipe.at({rule: threshold}))


def variant_name(rule: str, threshold: float) -> str:
    return f"{rule}={threshold!r}".removesuffix(".0")


def run(
    runner: TrialRunner, sweep: Sweep
) -> tuple[list[Arm], list[VariantResult], SweepResult, range]:
    settings, (rule, _) = runner.settings, check(runner.settings, sweep)
    arms = build_arms(runner.executor, settings, variants(runner.executor, settings, sweep))
    if sweep.max_runs:
        points, winner, fresh, runs = _explore(runner, arms, rule, sweep.max_runs)
        compared, looks = [arms[0], winner], len(arms)
    else:
        points, fresh, runs, compared, looks = [], settings.first_seed, 0, arms, 0
    results, seeds = decide(runner, compared, fresh, looks)
    swept = list(zip(compared[1:], results[1:], strict=False))
    points = points or [
        _point(a, arms[0], rule, r.delta, r.interval, len(r.scores)) for a, r in swept
    ]
    sign = 1 if settings.eval.higher_is_better else -1
    helpful = [
        (sign * (r.delta or 0), _threshold(a, rule)) for a, r in swept if r.verdict == "better"
    ]
    best = max(helpful)[1] if helpful else None
    line = None if best is None else recipe_line(rule, settings.recipe.at({rule: best}).rules[rule])
    return arms, results, SweepResult(rule, points, best, line, runs, bool(sweep.max_runs)), seeds


def _explore(
    runner: TrialRunner, arms: list[Arm], rule: str, budget: int
) -> tuple[list[SweepPoint], Arm, int, int]:
    """Search within the budget. Return the curve, its best arm, a fresh seed and the runs spent."""
    settings, first = runner.settings, runner.settings.first_seed
    sign = 1 if settings.eval.higher_is_better else -1
    # From the least removed to the most. Thresholds that keep the same text are one point.
    first_with = {arm.identity: arm for arm in reversed(arms)}
    others = (arm for arm in first_with.values() if arm is not arms[0])
    line = [arms[0], *sorted(others, key=lambda arm: -arm.tokens)]
    if len(line) == 1:
        return (
            [_point(arm, arms[0], rule, 0.0, (0.0, 0.0), 0) for arm in arms[1:]],
            arms[1],
            first,
            0,
        )
    screened, predicted = stored.find(runner.store, arms[0].corpus, settings), []
    if screened and len(effects := predicting.of_arms(screened, line[1:])) == len(line) - 1:
        table = np.concatenate([one.by_seed for one in effects.values()])
        predicted = [[0.0, *gains] for gains in sign * table.T]
        if set(screened.used.seeds) & set(range(first, first + budget + settings.most_seeds)):
            first = max(screened.used.seeds) + 1
    else:
        _require_a_round(budget, len(line) - 1)

    def score(points: Sequence[int], seed: int) -> list[float]:
        trials = [g[0] for g in runner.trials([line[p] for p in points], [first + seed])]
        for trial in trials:
            if trial.run.diverged:
                raise LabError(
                    f"{trial.run.title} diverged ({trial.run.diverged}), so the search cannot go "
                    "on. Lower scale.optimizer.learning_rate=."
                )
        return [sign * (trial.scores().mean(settings.eval.metric) or 0) for trial in trials]

    curve, seen = search.search(len(line) - 1, budget, score, predicted)
    counts = Counter(point for point, _, _ in seen)
    points = []
    for arm in arms[1:]:
        place = [other.identity for other in line].index(arm.identity)
        delta, half = sign * float(curve.gain[place]), 2 * float(curve.spread[place])
        points.append(
            _point(arm, arms[0], rule, delta, (delta - half, delta + half), counts[place])
        )
    return points, line[curve.best], first + len({seed for _, seed, _ in seen}), len(seen)


def _point(
    arm: Arm,
    baseline: Arm,
    rule: str,
    delta: float | None,
    band: tuple[float, float] | None,
    seeds: int,
) -> SweepPoint:
    removed = 1 - arm.tokens_kept / baseline.tokens_kept
    return SweepPoint(_threshold(arm, rule), removed, delta, band, int(seeds))


def _threshold(arm: Arm, rule: str) -> float:
    threshold = arm.corpus.recipe.rules[rule].threshold
    assert threshold is not None
    return threshold
