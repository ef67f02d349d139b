import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fineweb_lab.verdicts import intervals, power, search
from fineweb_lab.verdicts.intervals import Noise

ITEMS = 60
WEIGHTS, ONE_TASK = np.full(ITEMS, 1 / ITEMS), np.zeros(ITEMS, int)


def runs(rng, seeds, effect=0.0, seed_noise=1.0, item_noise=0.0):
    seed_effects, item_effects = (
        rng.normal(effect, seed_noise, (seeds, 1)),
        rng.normal(0, item_noise, ITEMS),
    )
    return seed_effects + item_effects


def compare(baseline, *variants, margin=0.1, higher=True, looks=0):
    return intervals.compare(baseline, list(variants), WEIGHTS, ONE_TASK, margin, higher, looks)


def test_one_variant_without_item_noise_is_the_paired_t_interval():
    rng = np.random.default_rng(0)
    baseline, variant = runs(rng, 5), runs(rng, 5)
    expected = stats.ttest_rel(variant[:, 0], baseline[:, 0]).confidence_interval()
    assert compare(baseline, variant)[0].interval == pytest.approx(tuple(expected))


def test_item_variance_is_that_of_the_crossed_analysis_of_variance():
    rng = np.random.default_rng(0)
    table = runs(rng, 4, item_noise=2) + rng.normal(size=(4, ITEMS))
    residuals = table - table.mean(0) - table.mean(1)[:, None] + table.mean()
    squares = 4 * table.mean(0).var(ddof=1), (residuals**2).sum() / (3 * (ITEMS - 1))
    found = intervals.measure_noise(table, WEIGHTS, ONE_TASK).item_variance
    assert found == pytest.approx((squares[0] - squares[1]) / (4 * ITEMS))


def test_a_difference_between_tasks_is_no_noise():
    tasks = np.arange(ITEMS) % 2
    assert intervals.measure_noise(
        np.tile(5.0 * tasks, (3, 1)), WEIGHTS, tasks
    ).item_variance == pytest.approx(0)


@pytest.mark.parametrize(
    ("effect", "noise", "higher", "verdict"),
    [
        (1, 0.1, True, "better"),
        (1, 0.1, False, "worse"),
        (0, 0.01, True, "equivalent"),
        (0, 1, True, "inconclusive"),
    ],
)
def test_the_four_verdicts(effect, noise, higher, verdict):
    variant = runs(np.random.default_rng(0), 5, effect, noise)
    assert compare(np.zeros((5, ITEMS)), variant, higher=higher)[0].verdict == verdict


def test_one_seed_or_seeds_without_variance_never_win():
    for seeds in (1, 3):
        (found,) = compare(np.zeros((seeds, ITEMS)), np.ones((seeds, ITEMS)))
        assert (found.verdict, found.interval) == ("inconclusive", None)
    (same,) = compare(np.ones((3, ITEMS)), np.ones((3, ITEMS)))
    assert (same.verdict, same.interval) == ("equivalent", (0, 0))


@given(st.integers(0, 999), st.integers(2, 8), st.floats(0.01, 100))
def test_intervals_mirror_scale_and_ignore_what_the_pair_shares(seed, seeds, factor):
    rng = np.random.default_rng(seed)
    a, b, shared = (runs(rng, seeds, item_noise=1) for _ in range(3))
    low, high = compare(a, b)[0].interval
    assert compare(factor * (b + shared), factor * (a + shared))[0].interval == pytest.approx(
        (-factor * high, -factor * low)
    )
    assert compare(a, b, looks=8)[0].interval[0] < low


def test_false_wins_over_five_variants_stay_near_five_percent():
    rng, wrong = np.random.default_rng(0), 0
    for _ in range(1500):
        baseline, *variants = (runs(rng, 3, 0, rng.uniform(0.5, 2), 4) for _ in range(6))
        wrong += any(found.verdict in ("better", "worse") for found in compare(baseline, *variants))
    assert 0.005 < wrong / 1500 < 0.06


def test_the_pairing_gain_and_the_seeds_that_would_decide():
    rng = np.random.default_rng(0)
    baseline = runs(rng, 200)
    assert compare(baseline, baseline + runs(rng, 200, 0, 0.5))[0].pairing_gain == pytest.approx(
        9, rel=0.3
    )
    (found,) = compare(np.zeros((3, ITEMS)), np.repeat([[0.0], [1.0], [2.0]], ITEMS, 1))
    assert found.seeds_to_decide == 7  # The first n with t(n - 1) / sqrt(n) below 1.


@pytest.mark.parametrize("variants", [1, 4])
def test_the_promised_power_is_delivered(variants):
    rng, noise = np.random.default_rng(1), Noise(1.0, 0.0, ITEMS)
    effect = power.detectable(noise, 5, variants, 0.8)
    found = [
        compare(np.zeros((5, ITEMS)), *(runs(rng, 5, effect) for _ in range(variants)))[0]
        for _ in range(800)
    ]
    assert np.mean([one.verdict == "better" for one in found]) == pytest.approx(0.8, abs=0.05)
    assert power.seeds_needed(noise, 1.001 * effect, variants, 0.8) == 5
    assert power.seeds_needed(Noise(1.0, 1.0, ITEMS), 0.5, variants, 0.8) is None


@given(st.integers(1, 12), st.integers(0, 40), st.integers(0, 99))
def test_a_search_keeps_its_budget_and_finds_a_clear_peak(thresholds, spare, seed):
    rng, budget = np.random.default_rng(seed), thresholds + 1 + spare
    peak = int(rng.integers(1, thresholds + 1))

    def score(points, seed):
        return [100 * seed - abs(point - peak) + rng.normal(0, 0.01) for point in points]

    curve, seen = search.search(thresholds, budget, score)
    assert len(seen) == len({(point, seed) for point, seed, _ in seen}) <= budget
    assert curve.best == peak


def test_a_flat_curve_is_no_error():
    curve, _ = search.search(4, 12, lambda points, seed: [1.0] * len(points))
    assert curve.gain == pytest.approx(np.zeros(5), abs=1e-9)
