"""Have a language model score documents, for `classifier`."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

from fineweb_lab import workspace
from fineweb_lab.config.settings import CorpusOptions
from fineweb_lab.corpus import sampling
from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.gather import gather_sample
from fineweb_lab.corpus.labelling import replies
from fineweb_lab.corpus.labelling.labeller import Labeller, Labelling, parse_score
from fineweb_lab.corpus.pool.columns import ShardReader
from fineweb_lab.corpus.recipe import Masking
from fineweb_lab.corpus.steps.masking import Mask
from fineweb_lab.errors import LabError
from fineweb_lab.output.results import publishing
from fineweb_lab.reporting.tables import Table
from fineweb_lab.reporting.terminal import say, show

FILES = ("labels.jsonl", "unparsed.jsonl")


@dataclass(frozen=True, kw_only=True)
class Options(CorpusOptions):
    label: Labelling = Labelling()


@dataclass(frozen=True)
class Result:
    documents: int
    requests: int
    """Documents that this command asked about. The others' replies were in the store."""
    labelled: int
    unparsed: int
    refused: int
    by_score: list[int]


def run(options: Options) -> Result:
    asked, labeller, output = options.label, Labeller(options.label), options.output(*FILES)
    with workspace.opened(options, output) as space:
        tokens = sampling.TOKENS_PER_DOCUMENT * asked.documents
        (corpus,) = gather_sample(space.executor, [space.options.corpus()], tokens)
        output.check_apart(corpus.reading.locations)
        rows = _documents(corpus, asked.documents)
        if not rows:
            raise LabError("The recipe keeps no document to label. Try recipe=raw.")
        texts = [row["text"][: asked.characters] for row in rows]
        answers, sent = replies.collect(space.store, labeller, texts)
        labels: list[dict[str, Any]] = []
        others: list[dict[str, Any]] = []
        for row, reply in zip(rows, answers, strict=True):
            if (score := parse_score(reply or "")) is None:
                others.append({"id": row["id"], "reply": reply})
            else:
                labels.append(row | {"score": score, "labelled_by": asked.model, "reply": reply})
        counts, refused = Counter(line["score"] for line in labels), answers.count(None)
        by_score = [counts[score] for score in range(6)]
        result = Result(len(rows), sent, len(labels), len(others) - refused, refused, by_score)
        with publishing(output, result) as folder:
            for name, lines in zip(FILES, (labels, others), strict=True):
                (folder / name).write_text("".join(json.dumps(line) + "\n" for line in lines))
    _show(result)
    if not labels:
        raise LabError(f"No reply holds a score. They are in {output.shown}/unparsed.jsonl.")
    say(f"Next: classifier classifier.labels={output.shown}/labels.jsonl")
    return result


def _documents(corpus: Corpus, count: int) -> list[dict[str, str]]:
    """Return a sample of the text. It leaves the machine, so it is masked under any recipe."""
    found = []
    for sample in sampling.sample(corpus, count):
        selection, rows = sample.selection, sample.rows
        if len(rows):
            texts = ShardReader(selection.shard).texts((*selection.view, Mask(Masking())), rows)
            ids = selection.shard.read("id")[0].take(rows).to_pylist()
            found += [{"id": name, "text": text} for name, text in zip(ids, texts, strict=True)]
    return found[:count]


def _show(result: Result) -> None:
    show(Table(("score", "documents"), [(str(s), f"{n:,}") for s, n in enumerate(result.by_score)]))
    say(
        f"{result.labelled:,} of {result.documents:,} documents are model-labelled, after "
        f"{result.requests:,} new request(s). {result.unparsed:,} replies hold no score, and "
        f"{result.refused:,} requests were refused."
    )
