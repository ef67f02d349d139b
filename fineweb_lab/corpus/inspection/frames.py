"""A source's documents with their signals, as a data frame."""

import numpy as np
import pandas as pd

from fineweb_lab.corpus import sampling
from fineweb_lab.corpus.corpus import CorpusSpec
from fineweb_lab.corpus.gather import gather_sample
from fineweb_lab.corpus.pool.documents import LABELS
from fineweb_lab.corpus.recipe import Rule
from fineweb_lab.corpus.signals.catalogue import SIGNAL_NAMES
from fineweb_lab.errors import LabError, unknown
from fineweb_lab.execution.executor import Executor


def signal_frame(
    executor: Executor, spec: CorpusSpec, names: list[str], documents: int | None
) -> pd.DataFrame:
    rules = spec.recipe.rules | {name: Rule(name, "<") for name in SIGNAL_NAMES}
    for name in set(names) - set(rules):
        raise unknown("signal", name, rules)
    (corpus,) = gather_sample(
        executor, [spec], documents and sampling.TOKENS_PER_DOCUMENT * documents
    )
    if not corpus.selections:
        raise LabError("The source has no document with text. `build` says what it holds.")
    samples = sampling.with_dropped(corpus.selections, documents)
    signals = [corpus.signal(rules[name]) for name in names]
    tokens, *values = sampling.measure(executor, samples, signals)
    labels = [s.selection.shard.read(*LABELS).take(s.rows).to_pandas() for s in samples]
    codes = np.concatenate([s.selection.reasons[s.rows] for s in samples])
    reasons = np.array([None, *corpus.reason_names])[codes]
    columns = {"dropped_by": reasons, "token_count": tokens.astype(int)}
    return pd.concat(labels, ignore_index=True).assign(
        **columns | dict(zip(names, values, strict=True))
    )
