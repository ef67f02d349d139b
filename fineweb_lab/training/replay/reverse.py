"""The reverse pass: back through a run, a segment at a time, for as long as that is stable.

The state before each segment lies on disk, and the segment's steps are taken again from it. So both
disk and memory grow with the root of the steps, and a pass that is stopped loses one segment.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from fineweb_lab.execution import progress, stopping
from fineweb_lab.store.disk import write_atomically
from fineweb_lab.training.replay.adam import State
from fineweb_lab.training.replay.limits import PASSES, segment_length
from fineweb_lab.training.replay.stability import has_ended, stable_steps
from fineweb_lab.training.replay.steps import Steps

Score = Callable[[torch.Tensor], tuple[float, torch.Tensor]]
"""From the final weights to the score and its gradient."""
FIRST_REACH = 1e-3


@dataclass(frozen=True)
class Reversed:
    score: float
    values: list[NDArray[Any]]
    """For each of the run's last steps that are stable, the value of each of its pieces."""


class Reversal:
    def __init__(self, steps: Steps, score: Score, folder: Path) -> None:
        self._steps, self._score, self._folder, job = steps, score, folder, steps.job
        every, length = range(job.first_step, job.last_step), segment_length(job.order.steps)
        self._segments = [every[n : n + length] for n in range(0, len(every), length)]

    def run(self) -> Reversed:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._forward()
        job, adjoint = self._steps.job, None
        found: dict[str, Any] = {"spreads": [], "reach": FIRST_REACH}
        if self._path("adjoint").exists():
            adjoint, found = self._load("adjoint")
        for segment in reversed(self._segments):
            if has_ended(job.scale, found["spreads"]):
                break
            if segment.start < job.last_step - len(found["spreads"]):
                adjoint = self._backward(segment, adjoint, found)
                self._save("adjoint", adjoint, found)
                self._report(job.order.steps + (PASSES - 1) * len(found["spreads"]))
        first = job.last_step - stable_steps(job.scale, found["spreads"])
        values = [
            own
            for segment in self._segments
            if segment.stop > first
            for step, own in zip(segment, self._values(segment), strict=True)
            if step >= first
        ]
        return Reversed(found["score"], values)

    def _forward(self) -> None:
        """Leave the state before each segment."""
        saved = [s.start for s in self._segments if self._path(s.start).exists()]
        state = self._load(saved[-1])[0] if saved else self._steps.first_state()
        for segment in self._segments[max(len(saved) - 1, 0) :]:
            if segment.start not in saved:
                self._save(segment.start, state, {})
                self._report(segment.start - self._steps.job.first_step)
            for step in segment if segment is not self._segments[-1] else ():
                state = self._steps.forward(step, state)[0]

    def _backward(self, segment: range, adjoint: State | None, found: dict[str, Any]) -> State:
        """Add a segment's spreads to `found`, and return the adjoint before it."""
        steps, device = self._steps, self._steps.model.device
        state, held, values = self._load(segment.start)[0], [], []
        for step in segment:
            before, (state, taken) = state, steps.forward(step, state)
            held.append((before.to("cpu"), taken.to("cpu")))
        if adjoint is None:
            found["score"], gradient = self._score(state.weights)
            adjoint = State.of(gradient)
        for step in reversed(segment):
            before, taken = held.pop()
            before = before.to(device)
            adjoint, tokens, found["reach"] = steps.backward(
                step, (before, state), taken.to(device), adjoint, found["reach"]
            )
            state = before
            found["spreads"].append(float(tokens.double().std()))
            values.append(steps.by_piece(step, tokens))
        np.savez(self._folder / f"values-{segment.start}.npz", *reversed(values))
        return adjoint

    def _values(self, segment: range) -> list[NDArray[Any]]:
        with np.load(self._folder / f"values-{segment.start}.npz") as arrays:
            return list(arrays.values())

    def _path(self, name: int | str) -> Path:
        return self._folder / f"{name}.pt"

    def _save(self, name: int | str, state: State, notes: dict[str, Any]) -> None:
        torch.save((tuple(state), notes), self._path("draft"))
        self._path("draft").replace(self._path(name))
        stopping.note_saved()

    def _load(self, name: int | str) -> tuple[State, dict[str, Any]]:
        state, notes = torch.load(self._path(name), map_location=self._steps.model.device)
        return State(*state), notes

    def _report(self, passes: int) -> None:
        job = self._steps.job
        progress.report(passes / PASSES / job.order.steps)
        reached = [f"the reverse pass of {job.title}", passes // PASSES, job.order.steps]
        write_atomically(self._folder / "progress.json", json.dumps(reached))
        stopping.raise_if_asked()
