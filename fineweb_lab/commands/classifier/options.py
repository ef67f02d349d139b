"""The keys of `classifier`."""

from dataclasses import dataclass

from pydantic import PositiveInt

from fineweb_lab.config import options as shared
from fineweb_lab.config import variants
from fineweb_lab.config.library import Tree
from fineweb_lab.config.settings import Variant
from fineweb_lab.errors import LabError


@dataclass(frozen=True)
class Classifier:
    labels: str | None = None
    """JSON, CSV or Parquet with a text and a score from 0 to 5."""
    test: str | None = None
    """The same. Without it, the figures are from cross-validation."""
    encoder: str = "Snowflake/snowflake-arctic-embed-m"
    text: str = "text"
    score: str = "score"
    layers: PositiveInt | None = None
    """How many of the encoder's layers run. Null is chosen by cross-validation."""
    better: str | None = None
    """In place of labels, for a fastText model: a path, or the name of a source."""
    worse: str | None = None
    documents: PositiveInt = 20_000
    """Of each of those."""


@dataclass(frozen=True, kw_only=True)
class Options(shared.Options):
    corpora: tuple[Variant, ...]
    classifier: Classifier = Classifier()

    @classmethod
    def takes(cls, key: str) -> bool:
        return super().takes(key) and key != "corpora"

    @classmethod
    def resolve(cls, tree: Tree) -> Tree:
        asked, usual = tree["classifier"], vars(Classifier())
        given = [asked[side] for side in ("better", "worse") if asked.get(side)]
        if len(given) == 1:
            raise LabError("A fastText model needs both classifier.better= and classifier.worse=.")
        for key in ("labels", "test", "encoder", "score", "layers") if given else ("documents",):
            if asked.get(key) != usual[key]:
                kind = "two corpora" if given else "labels"
                raise LabError(f"A classifier from {kind} does not use classifier.{key}.")
        corpora = [variants.changed(tree, {"source": one}, "classifier") for one in given]
        for corpus in corpora if asked["text"] != usual["text"] else ():
            corpus["source"]["columns"] = {"text": asked["text"]}
        return super().resolve(tree) | {"corpora": list(map(variants.with_source, corpora))}
