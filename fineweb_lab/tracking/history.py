"""A model's rows in W&B.

They are the same, in the same order, whether they are sent as it trains or afterwards. The server
keeps each at its place in that order, so one that is sent again replaces itself.
"""

import json
from contextlib import suppress
from functools import cached_property

from fineweb_lab.evaluation.scoring import Scores
from fineweb_lab.experiment.trial import Trial
from fineweb_lab.tracking.client import Row
from fineweb_lab.training.run import Run

MOST_POINTS = 2000


class History:
    def __init__(self, trial: Trial, shows_trunk: bool = False) -> None:
        self.trial, self.run, self.shows_trunk = trial, trial.run, shows_trunk
        self._points: dict[int, tuple[float, float]] = {}
        """The loss and the seconds, by step."""
        self._bytes_read: dict[str, int] = {}
        self._finished: set[str] = set()

    @property
    def is_whole(self) -> bool:
        if not self.run.find():
            return False
        return bool(self.run.diverged) or all(scores.find() for scores in self._scores.values())

    def whole(self) -> list[Row]:
        """Return the losses and then the scores. The last loss waits for the last of those."""
        self._take_curve(self.run)
        last = len(self.run.curve["loss"])
        rows = [(step, self._row(step)) for step in self._steps if step < last]
        if self.run.diverged:
            return [*rows, (last, self._row(last))]
        for place, (step, scores) in enumerate(self._scores.items(), last):
            row = self._row(step) if step == last else {"tokens": self._row(step)["tokens"]}
            rows.append((place, row | {f"eval/{k}": v for k, v in scores.summary().items()}))
        return rows

    def so_far(self, after: int) -> list[Row]:
        """Return the losses that have come since a step, without a gap."""
        if not (self.shows_trunk or self.run.live_curve.exists() or self.run.find()):
            return []
        for stretch in self.run.stretches:
            if stretch.find():
                self._take_curve(stretch)
            else:
                self._take_lines(stretch)
        rows = []
        for step in self._steps:
            if step not in self._points:
                break
            if step > after:
                rows.append((step, self._row(step)))
        return rows

    @cached_property
    def _scores(self) -> dict[int, Scores]:
        return {step: self.trial.scores(step) for step in self.run.export_steps}

    @cached_property
    def _steps(self) -> dict[int, None]:
        """Those before the last whose loss is shown, in order."""
        steps = self.run.scale.steps
        chosen = {1, *range(steps, 0, -(steps // MOST_POINTS + 1)), *self.run.export_steps}
        return dict.fromkeys(sorted(chosen - {steps}))

    def _row(self, step: int) -> dict[str, float]:
        (loss, seconds), tokens = self._points[step], self.run.scale.step_tokens
        return {"tokens": step * tokens, "loss": loss, "tokens_per_second": tokens / seconds}

    def _take_curve(self, stretch: Run) -> None:
        if stretch.key not in self._finished:
            curve = stretch.curve
            points = enumerate(zip(curve["loss"], curve["seconds"], strict=True), 1)
            last = len(curve["loss"])
            self._points |= {s: point for s, point in points if s in self._steps or s == last}
            self._finished.add(stretch.key)

    def _take_lines(self, stretch: Run) -> None:
        start = self._bytes_read.get(stretch.key, 0)
        with suppress(OSError), stretch.live_curve.open("rb") as file:
            file.seek(start)
            lines, end, _ = file.read().rpartition(b"\n")
            self._bytes_read[stretch.key] = start + len(lines + end)
            for line in lines.splitlines():
                with suppress(ValueError):  # Cut short by a kill.
                    taken = json.loads(line)
                    if taken["step"] in self._steps:
                        self._points[taken["step"]] = taken["loss"], taken["seconds"]
