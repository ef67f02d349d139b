"""A step of a recipe. Any subclass with a `name` in a file of this folder is found."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from fineweb_lab.corpus.funnel import Share
from fineweb_lab.corpus.pool.columns import View
from fineweb_lab.corpus.pool.documents import Shard
from fineweb_lab.corpus.pool.selection import Selection
from fineweb_lab.corpus.reading import Reading
from fineweb_lab.corpus.recipe import Recipe
from fineweb_lab.corpus.signals.catalogue import Signals
from fineweb_lab.corpus.steps.rules import Condition, Filtered, Rules
from fineweb_lab.corpus.steps.weights import Weights
from fineweb_lab.execution.stage import Stage
from fineweb_lab.tokens.tokenizer import Tokenizer
from fineweb_lab.validation import checked

Work = Generator[Stage, None, "Flow"]
"""Yields each stage that must be finished before it can go on, and returns the new flow."""


@dataclass(frozen=True)
class Flow:
    """A source's documents between two steps."""

    reading: Reading
    counter: Tokenizer
    signals: Signals
    """Those of the latest filter."""
    view: View = ()
    masks: View = ()
    """Edits after `view`. If no step follows them, tokens are counted before them."""
    selections: tuple[Selection, ...] = ()
    """The latest that drop or edit. They are not computed until a later step needs them."""
    title: str = "Filtering"
    reasons: tuple[str, ...] = ()
    """The name of each code in a selection, from 1."""
    conditions: tuple[Condition, ...] = ()
    signals_by_rule: Mapping[str, Signals] = field(default_factory=dict)
    shares: Mapping[str, Share] = field(default_factory=dict)
    weights: tuple[Weights, ...] = ()

    @property
    def text(self) -> View:
        return self.view + self.masks

    @property
    def stage(self) -> Stage:
        return Stage(self.title, self.selections)

    def edited(self, view: View) -> Self:
        return replace(self, view=view, masks=())

    def filtered(self, conditions: Sequence[tuple[str, Condition]] = ()) -> Work:
        """Drop the documents on which a condition fires, each under that condition's name."""
        yield self.stage
        rules = Rules(tuple(condition for _, condition in conditions), len(self.reasons) + 1)
        pairs: list[tuple[Shard, Selection | None]] = [(s.shard, s) for s in self.selections]
        selections = (
            Filtered(self.counter.store, shard, self._view_of(shard), None, self.counter, rules, s)
            for shard, s in pairs or [(shard, None) for shard in self.reading.shards]
        )
        return replace(
            self,
            selections=tuple(selections),
            title="Filtering what is left" if self.selections else "Filtering",
            reasons=(*self.reasons, *(name for name, _ in conditions)),
            conditions=self.conditions + rules.conditions,
        )

    def settled(self) -> Work:
        """Return a flow whose selections have its view."""
        if self.selections and all(s.view == self._view_of(s.shard) for s in self.selections[:1]):
            return self
        return (yield from self.filtered())

    def _view_of(self, shard: Shard) -> View:
        return tuple(edit.on(shard) for edit in self.view)


@dataclass(frozen=True)
class Step:
    name: ClassVar[str]
    """In a recipe's `steps`."""
    setting: ClassVar[str | None] = None
    """The key of the recipe that the name alone stands for."""

    @classmethod
    def parse(cls, given: Any, recipe: Recipe) -> Sequence["Step"]:
        """Return the steps for one entry of `steps`. `given` is None if it is the name alone."""
        return [checked(cls, given or {}, f"steps.{cls.name}")]

    def apply(self, flow: Flow) -> Work:
        raise NotImplementedError
