"""FineWeb-2's language files, which give a recipe its language, stop words and thresholds."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated

from pydantic import Field, NonNegativeFloat

from fineweb_lab.config import library
from fineweb_lab.config.library import Tree
from fineweb_lab.corpus.recipe import has_script
from fineweb_lab.errors import LabError
from fineweb_lab.validation import checked

FROM_CONFIG = "from_config"
TOP, DUPLICATED = range(2, 5), range(5, 11)


@dataclass(frozen=True)
class LanguageFile:
    language_score: Annotated[float, Field(ge=0, le=1)]
    dup_line_frac: NonNegativeFloat
    top_n_grams: tuple[tuple[int, NonNegativeFloat], ...]
    dup_n_grams: tuple[tuple[int, NonNegativeFloat], ...]
    line_punct_thr: float
    new_line_ratio: NonNegativeFloat
    min_avg_word_length: NonNegativeFloat
    max_avg_word_length: NonNegativeFloat
    max_non_alpha_words_ratio: NonNegativeFloat
    stopwords: tuple[str, ...]

    def __post_init__(self) -> None:
        for key, known in (("top_n_grams", TOP), ("dup_n_grams", DUPLICATED)):
            sizes = [size for size, _ in getattr(self, key)]
            if len({*sizes} & {*known}) < len(sizes):
                raise LabError(f"{key} must have each of {known[0]} to {known[-1]} at most once.")

    @property
    def thresholds(self) -> dict[str, float | None]:
        """By the names of our rules. datatrove takes 0 for off in some, and not in others."""
        top, duplicated = dict(self.top_n_grams), dict(self.dup_n_grams)
        return {
            "language": self.language_score,
            "dup_line_frac": self.dup_line_frac or None,
            **{f"top_{n}_gram": top.get(n) for n in TOP},
            **{f"duplicated_{n}_n_grams": duplicated.get(n) for n in DUPLICATED},
            "line_punct_ratio": self.line_punct_thr,
            "list_ratio": self.new_line_ratio,
            "gopher_below_avg_threshold": self.min_avg_word_length or None,
            "gopher_above_avg_threshold": self.max_avg_word_length or None,
            "gopher_below_alpha_threshold": self.max_non_alpha_words_ratio or None,
        }


def with_language_file(recipe: Tree, place: str) -> Tree:
    """Fill in what a recipe leaves to its language file. It then no longer depends on that."""
    language, rules = recipe.get("language"), recipe["rules"]
    given = language.get("config") if isinstance(language, dict) else None
    waiting = [
        name
        for name, rule in rules.items()
        if isinstance(rule, dict) and rule.get("threshold") == FROM_CONFIG
    ]
    if waiting and not given:
        raise LabError(
            f"This recipe needs {place}.language.config=, the path of one of FineWeb-2's language "
            "files, such as configs/deu_Latn.yml in its repository."
        )
    if not given or not isinstance(language, dict):
        return recipe
    if not waiting:
        raise LabError(f"No rule takes its threshold from {given}. Add recipe=fineweb2.")
    file = read(path := Path(str(given)).expanduser())
    if not language["keep"] and not has_script(path.stem):
        raise LabError(
            f"The name of {path} is not a language's label. Name it as FineWeb-2 does, such as "
            f"deu_Latn.yml, or add '{place}.language.keep=[deu_Latn]'."
        )
    thresholds = file.thresholds
    for name in (name for name in waiting if name not in thresholds):
        raise LabError(f"A language file has no threshold for the rule {name}. Give it a number.")
    own = {"keep": [path.stem], "stop_words": list(file.stopwords)}
    own |= {key: value for key, value in language.items() if value is not None}
    filled = {name: rules[name] | {"threshold": thresholds[name]} for name in waiting}
    return recipe | {"language": own | {"config": None}, "rules": rules | filled}


def read(path: Path) -> LanguageFile:
    tree = library.load(path, as_hydra=False)
    try:
        if missing := [field.name for field in fields(LanguageFile) if field.name not in tree]:
            raise LabError(f"it lacks {', '.join(missing)}. Take the whole file from FineWeb-2.")
        return checked(LanguageFile, tree)
    except LabError as error:
        raise LabError(f"In the language file {path}: {error}") from None
