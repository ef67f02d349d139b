"""A suite: the tasks that models are scored on, and the one metric that decides."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from fineweb_lab.errors import LabError
from fineweb_lab.store.keys import Keyed

Metric = Literal["bits_per_byte", "acc_norm", "heldout_bits_per_byte"]
Half = Literal["first", "second"]
HELDOUT = "heldout"
# Below these a difference is too small to act on. FineWeb's weakest line rule gained 0.0015.
MARGINS = {"bits_per_byte": 0.005, "heldout_bits_per_byte": 0.005, "acc_norm": 0.001}


@dataclass(frozen=True)
class CustomTask(Keyed):
    """A task in a JSONL file."""

    path: str = field(compare=False)  # In keys by its content.
    context: str = "{question}"
    """A template over each line's fields."""
    choices: str | None = "choices"
    """The field with the list of choices. Null if `answer` is the right text itself."""
    answer: str = "answer"
    """The field with the right choice: its index from 0, its letter, or its text."""
    revision = 2


@dataclass(frozen=True)
class Suite:
    name: str
    metric: Metric
    tasks: tuple[str, ...]
    max_items: PositiveInt
    """Per subtask."""
    custom: dict[str, CustomTask] = field(default_factory=dict)
    heldout: str | None = None
    margin: PositiveFloat | None = None
    half: Half | None = None
    """Of twice `max_items`, so that what a screen picks on one half is confirmed on the other."""

    @property
    def equivalence_margin(self) -> float:
        return self.margin or MARGINS[self.metric]

    @property
    def higher_is_better(self) -> bool:
        return self.metric == "acc_norm"

    def check(self, items: Sequence["Item"]) -> None:
        if self.metric == "acc_norm" and all(len(item.choices) < 2 for item in items):
            raise LabError(
                "No task offers choices to be accurate on. Set eval.metric=bits_per_byte."
            )


@dataclass(frozen=True)
class Item:
    task: str
    subtask: str
    id: str
    context: str
    choices: list[str]
    gold: int
    text: str
    """The item's own words, without the prompt around them: what contamination would copy."""
