import numpy as np
import pytest

from fineweb_lab.verdicts.intervals import item_parts
from fineweb_lab.verdicts.ranking import rank_ranges


def board(rng, truth, seeds=4, items=60, item_effect=0.0):
    """Seeds move every row together, ten times as much as rows move by themselves."""
    rows = len(truth)
    values = np.array(truth)[:, None, None] + rng.normal(0, 10, (seeds, 1))
    values = (
        values + rng.normal(0, 1, (rows, seeds, 1)) + rng.normal(0, item_effect, (rows, 1, items))
    )
    weights = np.full(items, 1 / items)
    return values @ weights, item_parts(values, weights, np.zeros(items)).mean(1)


@pytest.mark.parametrize("item_effect", [0, 20])
def test_equal_corpora_are_rarely_told_apart(item_effect):
    rng = np.random.default_rng(0)
    ranges = [rank_ranges(*board(rng, [0] * 6, item_effect=item_effect))[0] for _ in range(600)]
    assert np.mean([found != (1, 6) for found in ranges]) <= 0.06


def test_pairing_separates_what_the_seeds_own_spread_would_hide():
    assert rank_ranges(*board(np.random.default_rng(0), [8, 8, 0])) == [(1, 2), (1, 2), (3, 3)]


def test_seeds_that_are_not_shared_still_count_but_one_seed_tells_nothing():
    nan = np.nan
    scores = np.array(
        [[9, 9.1, 8.9, nan, nan, nan], [nan, nan, nan, 1, 1.1, 0.9], [5, nan, nan, nan, nan, nan]]
    )
    assert rank_ranges(scores, np.zeros((3, 10))) == [(1, 2), (2, 3), (1, 3)]
