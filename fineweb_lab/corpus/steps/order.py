"""A recipe as its list of steps."""

from collections import Counter
from functools import cache
from typing import Any

from fineweb_lab.corpus.recipe import CLUSTER_SIZE, Dedup, Recipe, Repeat
from fineweb_lab.corpus.steps.decontaminate import Decontaminate
from fineweb_lab.corpus.steps.deduplicate import Deduplicate
from fineweb_lab.corpus.steps.edit import EditText
from fineweb_lab.corpus.steps.filter import Filter
from fineweb_lab.corpus.steps.mask import MaskAddresses
from fineweb_lab.corpus.steps.repeat import RepeatDocuments
from fineweb_lab.corpus.steps.step import Step
from fineweb_lab.errors import LabError, unknown
from fineweb_lab.imports import subclasses_in


@cache
def kinds() -> dict[str, type[Step]]:
    return {kind.name: kind for kind in subclasses_in(__package__, Step) if "name" in vars(kind)}


def steps_of(recipe: Recipe) -> list[Step]:
    steps = _finewebs_order(recipe) if recipe.steps is None else _listed_order(recipe)
    if any(isinstance(step, RepeatDocuments) for step in steps[:-1]):
        raise LabError(
            "`repeat` must be the last of the steps, and there only once. "
            "To multiply weights, give it `then`."
        )
    _check_clusters(steps)
    return steps


def _listed_order(recipe: Recipe) -> list[Step]:
    entries = list(map(_split, recipe.steps or ()))
    steps = [step for name, given in entries for step in kinds()[name].parse(given, recipe)]
    for name, kind in kinds().items():
        if kind.setting and getattr(recipe, kind.setting) and (name, None) not in entries:
            raise LabError(
                f"The recipe has `{kind.setting}`, which none of its steps uses. Add the step "
                f"`{name}` by its name alone, or take `{kind.setting}` out."
            )
    places = Counter(name for step in steps if isinstance(step, Filter) for name in step.rules)
    for name, rule in recipe.active_rules.items():
        if places[name] != 1:
            raise LabError(
                f"The rule {name} is on, and is in {places[name]} of the steps. Name it in one "
                "`filter`, or have one `filter` by its name alone, which takes all other rules."
            )
        if rule.after_dedup:
            raise LabError(
                f"With `steps`, name {name} in a later `filter` in place of after_dedup."
            )
    return steps


def deduplications(recipe: Recipe) -> list[Dedup]:
    return [step.settings for step in steps_of(recipe) if isinstance(step, Deduplicate)]


def repeats(recipe: Recipe) -> Repeat | None:
    return next((s.settings for s in steps_of(recipe) if isinstance(s, RepeatDocuments)), None)


def _check_clusters(steps: list[Step]) -> None:
    every = [step.settings for step in steps if isinstance(step, Deduplicate)]
    last = next((d for d in reversed(every) if d.method not in ("line", "span")), None)
    sized = last if last and last.has_clusters else None
    if any(dedup.export_as and dedup is not sized for dedup in every):
        raise LabError(
            "dedup.export_as is for the last deduplication of whole documents, which must keep "
            "survivors. Move it there, or set it to null."
        )
    tables = (t for s in steps if isinstance(s, RepeatDocuments) for t in s.settings.tables)
    if not sized and any(table.by == CLUSTER_SIZE for table in tables):
        raise LabError(
            f"repeat by {CLUSTER_SIZE} needs a deduplication that keeps one document of each "
            "cluster. Add 'recipe.dedup={method:minhash}'."
        )


def _finewebs_order(recipe: Recipe) -> list[Step]:
    rules = recipe.active_rules | recipe.rules
    early, late = (
        tuple(name for name, rule in rules.items() if rule.is_late == is_late)
        for is_late in (False, True)
    )
    return [
        *EditText.parse(None, recipe),
        Filter(early, recipe.line_edits),
        *Deduplicate.parse(None, recipe),
        *Decontaminate.parse(None, recipe),
        Filter(late, snapshot=recipe.snapshot, is_postponed=True),
        *MaskAddresses.parse(None, recipe),
        *RepeatDocuments.parse(None, recipe),
    ]


def _split(entry: str | dict[str, Any]) -> tuple[str, Any]:
    if not isinstance(entry, str) and len(entry) != 1:
        raise LabError(f"A step is a name, or one name with its settings, not {', '.join(entry)}.")
    name, given = (entry, None) if isinstance(entry, str) else next(iter(entry.items()))
    if name not in kinds():
        raise unknown("step", name, kinds())
    return name, given
