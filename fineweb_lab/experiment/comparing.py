"""From finished trials to each variant's result."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fineweb_lab.config.variants import PLACEBO
from fineweb_lab.evaluation.scoring import Scores
from fineweb_lab.evaluation.suite import HELDOUT, Metric, Suite
from fineweb_lab.experiment.arms import same_source
from fineweb_lab.experiment.difference import share_differing
from fineweb_lab.experiment.results import Contaminated, Interval, TaskScore, VariantResult
from fineweb_lab.experiment.trial import Trial
from fineweb_lab.tokens.index import apportion
from fineweb_lab.training.seeds import closest_rotation
from fineweb_lab.verdicts.intervals import Comparison, compare, next_seeds


def compare_arms(
    trials: Sequence[Sequence[Trial]], suite: Suite, looks: int = 0, margin: float | None = None
) -> list[VariantResult]:
    """Compare each arm with the first, whose first seeds it has. `margin` replaces the suite's."""
    first_with: dict[tuple[str, int | None], Sequence[Trial]] = {}
    for group in trials:
        first_with.setdefault(group[0].arm.identity, group)
    margin = suite.equivalence_margin if margin is None else margin
    comparisons = _compare(list(first_with.values()), suite, looks, margin)
    # Every variant is rescored on the same items: those that no run has seen.
    seen = {i for group in trials for t in group if not t.run.diverged for i in t.items_seen}
    clean = ~np.isin(np.arange(len(trials[0][0].items.all)), list(seen))
    results = []
    for group in trials:
        arm = group[0].arm
        result = _describe(group, trials[0][: len(group)], suite, clean)
        if group is not trials[0]:
            twin = first_with[arm.identity][0].arm
            found = comparisons.get(twin.name)
            result = replace(result, **vars(found) if found else {"verdict": "inconclusive"})
            result = replace(result, same_as=None if twin is arm else twin.name)
        results.append(result)
    return results


def seeds_wanted(results: Sequence[VariantResult], max_seeds: int) -> list[int]:
    """Return how many seeds each arm should have next: as many as now, once nothing is left to do.

    Undecided variants go on, and the baseline with them. The placebo needs no verdict, and an arm
    that diverged can get none.
    """
    baseline = results[0]
    is_open = [
        r.verdict == "inconclusive" and r.name != PLACEBO and not (r.diverged or baseline.diverged)
        for r in results
    ]
    wanted = next_seeds(np.array([len(r.scores) for r in results]), is_open, max_seeds).tolist()
    return [max(wanted), *wanted[1:]]


def _compare(
    groups: list[Sequence[Trial]], suite: Suite, looks: int, margin: float
) -> dict[str, Comparison]:
    """Leave out any arm with a diverged run: its other seeds are the lucky ones."""
    sound = [group for group in groups if not any(trial.run.diverged for trial in group)]
    if not sound or sound[0] is not groups[0]:
        return {}
    metric, example = suite.metric, groups[0][0]
    baseline, *variants = (
        np.nan_to_num([trial.scores().values(metric) for trial in group]) for group in sound
    )
    weights, strata = example.scores().weights(metric), example.items.subtask_of
    shares = [share_differing(group[0].arm, example.arm) for group in sound[1:]]
    found = compare(
        baseline, variants, weights, strata, margin, suite.higher_is_better, looks, shares
    )
    # An arm with the baseline's own text differs from it by exactly nothing.
    is_paired = len(baseline) > 1
    same = (
        Comparison(0.0, (0.0, 0.0), "equivalent")
        if is_paired
        else Comparison(0.0, None, "inconclusive")
    )
    return dict(zip((group[0].arm.name for group in sound), [same, *found], strict=True))


def _describe(
    group: Sequence[Trial], baseline: Sequence[Trial], suite: Suite, clean: np.ndarray
) -> VariantResult:
    arm, metric, run = group[0].arm, suite.metric, group[0].run
    sound = [trial for trial in group if not trial.run.diverged]
    scores = {trial.run.key: trial.scores() for trial in sound}
    whole = list(scores.values()) if len(sound) == len(group) else []
    theirs = [] if any(t.run.diverged for t in baseline) else [t.scores() for t in baseline]
    items = group[0].items.all
    seen = sorted({i for trial in sound for i in trial.items_seen})
    share_read = max(trial.run.entry.meta["reach"] for trial in (*group, *baseline))
    quotas = apportion(run.order.tokens, (part.tokens_trained for part in arm.mix))
    return VariantResult(
        name=arm.name,
        tokens_kept_fraction=arm.tokens_kept / baseline[0].arm.tokens_kept,
        same_source=same_source(arm.variant, baseline[0].arm.variant),
        tokens_trained=min(trial.run.entry.meta["tokens"] for trial in sound or group),
        scores=[scores[t.run.key].mean(metric) if t.run.key in scores else None for t in group],
        epochs=run.entry.meta["epochs"],
        seeds_overlap=share_read > closest_rotation([trial.run.order.seed for trial in group]),
        diverged=[f"{t.run.title}: {t.run.diverged}" for t in group if t.run.diverged],
        tasks=_by_task(whole, theirs, metric),
        contamination=Contaminated(
            [f"{items[i].task}/{items[i].subtask}/{items[i].id}" for i in seen],
            [one.mean(metric, clean) for one in whole],
        ),
        curve=[
            (step * run.scale.step_tokens, _mean([t.scores(step) for t in group], metric, True))
            for step in (run.export_steps if whole else [])
        ],
        models=[str(t.run.model_folder()) if t.run.has_models else None for t in group],
        funnel=None if arm.placebo_tokens or arm.variant.mix else vars(arm.corpus.funnel),
        mix=[replace(part, tokens_trained=n) for part, n in zip(arm.mix, quotas, strict=True)],
        text_differs=share_differing(arm, baseline[0].arm),
    )


def _by_task(ours: list[Scores], theirs: list[Scores], metric: Metric) -> dict[str, TaskScore]:
    found = {}
    for task in dict.fromkeys(ours[0].items.task_of.tolist()) if ours else ():
        among = ours[0].items.task_of == task
        benchmark_metric: Metric = "acc_norm" if metric == "acc_norm" else "bits_per_byte"
        shown: Metric = "heldout_bits_per_byte" if task == HELDOUT else benchmark_metric
        score, base = _mean(ours, shown, among), _mean(theirs, shown, among)
        found[task] = (
            TaskScore(shown, score, None)
            if score is None or base is None
            else TaskScore(shown, score, score - base, _interval(ours, theirs, shown, among))
        )
    return found


def _interval(
    ours: list[Scores], theirs: list[Scores], metric: Metric, among: np.ndarray
) -> Interval | None:
    own, base = (np.nan_to_num([one.values(metric) for one in side]) for side in (ours, theirs))
    weights, strata = ours[0].weights(metric, among), ours[0].items.subtask_of
    return compare(base, [own], weights, strata, margin=0, higher_is_better=True)[0].interval


def _mean(scores: list[Scores], metric: Metric, among: np.ndarray | bool) -> float | None:
    values = [value for one in scores if (value := one.mean(metric, among)) is not None]
    return float(np.mean(values)) if values else None
