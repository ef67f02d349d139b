"""What a trainer is told: which model to train, on which tokens, where and how."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from fineweb_lab.store.tasks import Task
from fineweb_lab.tokens.tokenizer import Tokenizer
from fineweb_lab.training.devices import Layout, Numerics
from fineweb_lab.training.scale import Scale
from fineweb_lab.training.token_order import TokenOrder

CHECKPOINT = "models/checkpoint"
"""Among the models, so that `clean` takes it with them."""


@dataclass(frozen=True)
class Job(Task):
    order: TokenOrder
    scale: Scale
    numerics: Numerics
    layout: Layout = field(compare=False)
    title: str = field(compare=False)
    keeps_checkpoint: ClassVar[bool] = False
    """Whether others go on from its last step."""

    @property
    def first_step(self) -> int:
        """The steps that were taken before its order begins."""
        return 0

    @property
    def last_step(self) -> int:
        return self.first_step + self.order.steps

    @property
    def first_checkpoint(self) -> Path | None:
        return None

    @property
    def tokenizer(self) -> Tokenizer:
        return self.order.corpus.tokenizer

    @property
    def export_steps(self) -> list[int]:
        points, steps = self.scale.curve_points, self.scale.steps
        return sorted({-(-steps * point // points) for point in range(1, points + 1)})

    @property
    def work_folder(self) -> Path:
        """Checkpoints of the unfinished run. Unlike a draft, they outlast a stop."""
        return self.store.root / "unfinished" / self.key

    @property
    def live_curve(self) -> Path:
        """A line of JSON for each step, as it is taken. After a resume, some come again."""
        return self.work_folder / "steps.jsonl"
