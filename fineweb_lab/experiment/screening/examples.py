"""Documents that a screened rule would drop."""

from dataclasses import replace

import numpy as np

from fineweb_lab.corpus.inspection.excerpts import Excerpt, marked_excerpts
from fineweb_lab.corpus.pool.columns import ShardReader
from fineweb_lab.experiment.screening.curves import Curve
from fineweb_lab.experiment.screening.stored import Screened

SHOWN, SHARDS_READ = 3, 4


def dropped_by(screened: Screened, choices: list[tuple[Curve, int]]) -> list[list[Excerpt]]:
    """Return a few for each rule, spread evenly over the values that it drops."""
    samples = screened.samples()
    owners = np.repeat(np.arange(len(samples)), [len(sample.picked) for sample in samples])
    rows = np.concatenate([sample.rows for sample in samples])
    readers = [ShardReader(sample.selection.shard) for sample in samples]
    found: list[list[Excerpt]] = []
    for curve, place in choices:
        dropped = np.flatnonzero(curve.removals.drops(place))
        dropped = dropped[owners[dropped] <= max(owners[dropped[:SHOWN]].max(), SHARDS_READ - 1)]
        dropped = dropped[np.argsort(curve.values[dropped], kind="stable")]
        signal = screened.corpus.signal(curve.rule)
        found.append([])
        for one in dropped[np.unique((2 * np.arange(SHOWN) + 1) * len(dropped) // (2 * SHOWN))]:
            (shown,) = marked_excerpts(readers[owners[one]], curve.rule, signal, rows[[one]])
            found[-1].append(replace(shown, note=f"{curve.values[one]:.4g}"))
    return found
