"""Train a quality scorer, on labels or on two corpora."""

from fineweb_lab.commands.classifier import from_corpora, from_labels
from fineweb_lab.commands.classifier.from_corpora import FastTextResult
from fineweb_lab.commands.classifier.from_labels import Result
from fineweb_lab.commands.classifier.options import Classifier, Options

__all__ = ["Classifier", "Options", "Result", "run"]


def run(options: Options) -> Result | FastTextResult:
    return from_corpora.run(options) if options.corpora else from_labels.run(options)
