"""`label`: have a language model score a sample of documents for the classifier."""

import json
from collections import Counter

from fineweb_lab.ablation.arms import new_corpus
from fineweb_lab.commands import workspace
from fineweb_lab.config.settings import Settings
from fineweb_lab.corpus import sampling
from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.gather import gather
from fineweb_lab.corpus.pool import Pool
from fineweb_lab.corpus.quality import replies
from fineweb_lab.corpus.quality.judge import Judge, parse_score
from fineweb_lab.errors import LabError
from fineweb_lab.files import write_atomically
from fineweb_lab.reporting import terminal
from fineweb_lab.reporting.results.commands import LabelResult
from fineweb_lab.reporting.results.writing import write_results
from fineweb_lab.reporting.summaries.corpora import show_labels


def run(settings: Settings) -> LabelResult:
    asked, judge = settings.label, Judge(settings.label)
    with workspace.opened(settings) as space:
        corpus = new_corpus(space.settings, settings.baseline)
        gather(space.executor, [corpus], sampling.TOKENS_PER_DOCUMENT * asked.documents)
        rows = _documents(corpus, asked.documents)
        if not rows:
            raise LabError("The recipe keeps no document to label. Try recipe=raw.")
        texts = [row["text"][: asked.characters] for row in rows]
        answers, sent = replies.collect(space.store, judge, texts)
        labels, others = [], []
        for row, reply in zip(rows, answers, strict=True):
            if (score := parse_score(reply or "")) is None:
                others.append({"id": row["id"], "reply": reply})
            else:
                labels.append(row | {"score": score, "labelled_by": asked.model, "reply": reply})
        for name, lines in (("labels", labels), ("unparsed", others)):
            text = "".join(json.dumps(line) + "\n" for line in lines)
            write_atomically(settings.out / f"{name}.jsonl", text)
        counts, refused = Counter(line["score"] for line in labels), answers.count(None)
        by_score = [counts[score] for score in range(6)]
        result = LabelResult(len(rows), sent, len(labels), len(others) - refused, refused, by_score)
        write_results(settings.out, result)
    show_labels(result)
    if not labels:
        raise LabError(f"No reply holds a score. They are in {settings.shown_out}/unparsed.jsonl.")
    terminal.say(f"Next: classifier classifier.labels={settings.shown_out}/labels.jsonl")
    return result


def _documents(corpus: Corpus, count: int) -> list[dict[str, str]]:
    """Return a sample of the text as it would be exported, so with its addresses masked."""
    found = []
    for sample in sampling.sample(corpus, count):
        selection, rows = sample.selection, sample.rows
        if len(rows):
            texts = Pool(selection.shard).texts(corpus.final_view(selection), rows)
            ids = selection.shard.read("id")[0].take(rows).to_pylist()
            found += [{"id": name, "text": text} for name, text in zip(ids, texts, strict=True)]
    return found[:count]
