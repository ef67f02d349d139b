"""A head on an encoder, fitted to scores from 0 to 5."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fineweb_lab import workspace
from fineweb_lab.commands.classifier.options import Classifier, Options
from fineweb_lab.corpus import sampling
from fineweb_lab.corpus.classifiers import fitting
from fineweb_lab.corpus.classifiers.scorer import Floats, save_scorer
from fineweb_lab.corpus.corpus import Corpus, CorpusSpec
from fineweb_lab.corpus.formats.source_file import Columns
from fineweb_lab.corpus.gather import gather
from fineweb_lab.corpus.labelling import examples
from fineweb_lab.corpus.recipe import Recipe, Rule
from fineweb_lab.corpus.signals.catalogue import HIGHEST_SCORE
from fineweb_lab.corpus.sources.files import Files
from fineweb_lab.errors import LabError
from fineweb_lab.execution import gpus
from fineweb_lab.execution.executor import Executor
from fineweb_lab.io.pretrained import Pretrained, input_limit, locate_model
from fineweb_lab.output.results import write_results
from fineweb_lab.reporting.tables import Table
from fineweb_lab.reporting.terminal import say, show

KEPT_FROM = 3
SCORER = "scorer"


@dataclass(frozen=True)
class Result:
    spearman: float | None
    f1: float | None
    confusion: list[list[int]]
    """A row for each label, and a column for each rounded score."""
    tested_on: str
    documents: int
    test_documents: int
    seen_in_training: int
    encoder: str
    layers: int
    spearman_by_layers: dict[int, float]


def run(options: Options) -> Result:
    asked, output = options.classifier, options.output(SCORER)
    if not asked.labels:
        raise LabError(
            "classifier needs classifier.labels=, a file with text and score, or two corpora as "
            "classifier.better= and classifier.worse=."
        )
    with workspace.opened(options, output) as space:
        executor, device = space.executor, gpus.device_kind(space.options.devices.kind)
        paths, columns = filter(None, (asked.labels, asked.test)), Columns(text=asked.text)
        sources = [Files(path=path, tokens="all", columns=columns) for path in paths]
        corpora = gather(executor, [CorpusSpec(s, Recipe(), "packaged", device) for s in sources])
        labels = [examples.read_labels(corpus, asked.score) for corpus in corpora]
        encoder = locate_model(space.store, asked.encoder, "classifier.encoder=")
        tokens, depths = input_limit(encoder), _depths(encoder, asked)
        shards = [selection.shard for selection in corpora[0].selections]
        tasks = [examples.Features(space.store, s, encoder, tokens, depths, device) for s in shards]
        fit = fitting.fit(*examples.features(executor, tasks), labels[0])
        with output.writing() as folder:
            save_scorer(
                folder / SCORER, fit.head, asked.encoder, encoder, tokens, depths[fit.depth]
            )
            predicted = _scores(executor, corpora[1], folder) if asked.test else fit.held_out
            matrix = fitting.confusion(predicted, labels[-1], HIGHEST_SCORE)
            result = Result(
                spearman=fitting.spearman(predicted, labels[-1]),
                f1=fitting.f1_at(matrix, KEPT_FROM),
                confusion=matrix.tolist(),
                tested_on="classifier.test" if asked.test else "cross-validation",
                documents=len(labels[0]),
                test_documents=len(labels[-1]),
                seen_in_training=_shared(*corpora) if asked.test else 0,
                encoder=asked.encoder,
                layers=depths[fit.depth],
                spearman_by_layers=dict(zip(depths, fit.spearman_by_depth, strict=True)),
            )
            write_results(folder, result)
    _show(result)
    say("To filter with it:")
    print(f"  recipe=fineweb_edu recipe.rules.edu_score.model={output.shown}/scorer")
    return result


def _scores(executor: Executor, corpus: Corpus, folder: Path) -> Floats:
    """Score every document as a recipe would."""
    signal = corpus.signal(Rule("score", "<", model=str(folder / SCORER)))
    everything = [sampling.Sample(selection) for selection in corpus.selections]
    return sampling.measure(executor, everything, [signal])[1]


def _depths(encoder: Pretrained, asked: Classifier) -> tuple[int, ...]:
    """Return the numbers of layers to try: a third, two thirds and all."""
    config = json.loads((encoder.folder / "config.json").read_bytes())
    whole = config.get("num_hidden_layers") or config.get("n_layers") or config.get("n_layer")
    if not whole or config.get("is_encoder_decoder"):
        raise LabError(f"{asked.encoder} is not a text encoder. Check classifier.encoder=.")
    if asked.layers and asked.layers > whole:
        raise LabError(f"{asked.encoder} has {whole} layers. Lower classifier.layers=.")
    return (
        (asked.layers,) if asked.layers else tuple(sorted({-(-whole * n // 3) for n in (1, 2, 3)}))
    )


def _shared(train: Corpus, test: Corpus) -> int:
    """Count the test's documents whose text was trained on, which flatter the figures."""
    ours, theirs = (
        [hash(text) for s in corpus.selections for text in s.shard.read("text")[0].to_pylist()]
        for corpus in (train, test)
    )
    return int(np.isin(theirs, ours).sum())


def _show(result: Result) -> None:
    rows = [(f"label {n}", *(f"{c:,}" for c in row)) for n, row in enumerate(result.confusion)]
    show(Table(("scored as", *map(str, range(len(rows)))), rows))
    spearman, f1 = ("undefined" if v is None else f"{v:.3f}" for v in (result.spearman, result.f1))
    say(f"Spearman {spearman}, and F1 {f1} at a score of 3.", "bold")
    say(
        f"That is by {result.tested_on}, on {result.test_documents:,} documents. The head learnt "
        f"from {result.documents:,}, and reads {result.layers} layer(s) of {result.encoder}."
    )
    if result.seen_in_training:
        say(f"{result.seen_in_training:,} test document(s) were trained on, which flatters this.")
