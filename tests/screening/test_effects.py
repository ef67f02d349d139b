import numpy as np
import pytest

from fineweb_lab.experiment.screening.curves import at_thresholds
from fineweb_lab.verdicts import effects
from fineweb_lab.verdicts.effects import Removals, Valuation


def documents(random, count=400, seeds=2):
    """Each is read by one seed, and has skewed noise that its tokens share."""
    tokens = np.zeros((count, seeds))
    tokens[np.arange(count), random.integers(seeds, size=count)] = random.lognormal(5, 0.8, count)
    return tokens * random.exponential(size=(count, 1)), tokens


def thresholds_of(signal):
    return at_thresholds(signal, "<", np.linspace(0.05, 0.5, 10))


@pytest.mark.parametrize("seed", range(5))
def test_each_dropped_token_gives_way_to_the_kept_ones_mean(seed):
    random = np.random.default_rng(seed)
    (values, tokens), signal = documents(random, seeds=1), random.random(400)
    signal[:20] = np.nan
    (found,) = Valuation(values, tokens).effects([thresholds_of(signal)])
    for place, threshold in enumerate(np.linspace(0.05, 0.5, 10)):
        gone = signal < threshold
        mean = values[~gone].sum() / tokens[~gone].sum()
        assert found.predicted[place] == pytest.approx((mean * tokens - values)[gone].sum())
        assert found.removes[place] == pytest.approx(tokens[gone].sum() / tokens.sum())


def test_chance_passes_any_band_of_a_screen_at_most_one_time_in_twenty(monkeypatch):
    monkeypatch.setattr(effects, "DRAWS", 250)
    random, ratios = np.random.default_rng(0), []
    for _ in range(200):
        family = [thresholds_of(random.random(400)) for _ in range(3)]
        family.append(Removals(random.integers(30, size=400), 30, are_nested=False))
        found = Valuation(*documents(random)).effects(family)
        ratios.append(max(np.max(np.abs(one.predicted) / one.half_width) for one in found))
    assert np.mean(np.array(ratios) > 1) <= 0.05
    assert np.quantile(ratios, 0.95) > 0.75


def test_a_real_effect_is_clear_unless_the_seeds_disagree_on_it():
    random = np.random.default_rng(0)
    (values, tokens), signal = documents(random), random.random(400)
    for shifts, is_clear in (([2, 2], True), ([6, -2], False)):
        shifted = values + tokens * shifts * (signal < 0.3)[:, None]
        (found,) = Valuation(shifted, tokens).effects([Removals.one(signal < 0.3)])
        assert found.predicted[0] < 0
        assert (found.interval(0)[1] < 0) == is_clear
