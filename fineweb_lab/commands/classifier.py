"""`classifier`: train a quality scorer on labelled documents, and test it."""

import json
from dataclasses import replace

import numpy as np

from fineweb_lab.commands import workspace
from fineweb_lab.config.settings import Classifier, Settings
from fineweb_lab.corpus import sampling
from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.gather import gather
from fineweb_lab.corpus.quality import examples, fitting
from fineweb_lab.corpus.quality.scorer import input_limit, save_scorer
from fineweb_lab.corpus.recipe import Recipe, Rule
from fineweb_lab.corpus.signals.catalogue import HIGHEST_SCORE
from fineweb_lab.corpus.sources.source import Columns, Source
from fineweb_lab.errors import LabError
from fineweb_lab.execution import gpus
from fineweb_lab.pretrained import Pretrained, locate_model
from fineweb_lab.reporting import terminal
from fineweb_lab.reporting.results.commands import ClassifierResult
from fineweb_lab.reporting.results.writing import write_results
from fineweb_lab.reporting.summaries.corpora import show_classifier

KEPT_FROM = 3


def run(settings: Settings) -> ClassifierResult:
    asked, folder = settings.classifier, settings.out / "scorer"
    if not asked.labels:
        raise LabError("classifier needs classifier.labels=: JSONL or Parquet with text and score.")
    with workspace.opened(settings) as space:
        executor, device = space.executor, gpus.device_kind(space.settings.devices.kind)
        source = Source("files", tokens="all", columns=Columns(text=asked.text))
        paths = filter(None, (asked.labels, asked.test))
        corpora = [
            Corpus(replace(source, path=path), Recipe(), "packaged", device) for path in paths
        ]
        gather(executor, corpora)
        labels = [examples.read_labels(corpus, asked.score) for corpus in corpora]
        encoder = locate_model(space.store, asked.encoder, "classifier.encoder=")
        tokens, depths = input_limit(encoder), _depths(encoder, asked)
        shards = [selection.shard for selection in corpora[0].selections]
        tasks = [examples.Features(space.store, s, encoder, tokens, depths, device) for s in shards]
        fit = fitting.fit(*examples.features(executor, tasks), labels[0])
        save_scorer(folder, fit.head, asked.encoder, encoder, tokens, depths[fit.depth])
        predicted = fit.held_out
        if asked.test:  # As a recipe would use it.
            signal = corpora[1].signals.of_rule(Rule("score", "<", model=str(folder)))
            everything = [sampling.Sample(selection) for selection in corpora[1].selections]
            predicted = sampling.measure(executor, everything, [signal])[1]
        matrix = fitting.confusion(predicted, labels[-1], HIGHEST_SCORE)
        result = ClassifierResult(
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
        write_results(settings.out, result)
    show_classifier(result)
    terminal.say("To filter with it:")
    print(f"  recipe=fineweb_edu recipe.rules.edu_score.model={settings.shown_out}/scorer")
    return result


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
