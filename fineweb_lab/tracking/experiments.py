"""What of an experiment goes to W&B: a run per model, and one for the comparison.

With a key, models are sent as they train. Whatever the server has not taken by the end is written
offline, after the results, so that an outage can neither delay nor lose anything.
"""

import sys
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, Self

from fineweb_lab.config import reproduction
from fineweb_lab.config.settings import Wandb
from fineweb_lab.errors import LabError, first_line
from fineweb_lab.experiment import boards
from fineweb_lab.experiment.records import stored_files
from fineweb_lab.experiment.runner import TrialRunner
from fineweb_lab.experiment.trial import Trial
from fineweb_lab.reporting.report import Report
from fineweb_lab.store.keys import digest
from fineweb_lab.tracking import client, records, uploading
from fineweb_lab.tracking.client import Heading
from fineweb_lab.tracking.comparison import log_comparison, verdict_rows
from fineweb_lab.tracking.history import History
from fineweb_lab.tracking.live import Follower
from fineweb_lab.tracking.sender import Sender


class Tracker:
    """Logs the runner's trials while it is open, and on closing the `report`, if there is one."""

    def __init__(self, runner: TrialRunner, choice: Wandb) -> None:
        self.runner, self.store, self.choice = runner, runner.store, choice
        self.report: Report | None = None
        self._models: dict[str, tuple[Heading, Trial]] = {}
        self._trunks: set[str] = set()
        self._follower: Follower | None = None
        self._is_on = choice.mode != "disabled"

    def __enter__(self) -> Self:
        if self._is_on and getattr(sys.modules.get("wandb"), "run", None):
            # Ours would write into it, and end it.
            print("W&B was not logged, since this process has a run of its own.", file=sys.stderr)
            self._is_on = False
        if self._is_on:
            self.runner.watchers.append(self._watch)
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            if self._follower:
                self._follower.stop()
            if self._is_on and (error is None or isinstance(error, Exception)):
                self._write_offline()
                self._upload()
        finally:
            if self._follower:
                self._follower.sender.close()

    @property
    def _may_send(self) -> bool:
        return self.choice.mode == "auto" and not client.is_offline()

    @cached_property
    def _remedy(self) -> str | None:
        """What the user must do before anything can be sent."""
        try:
            if uploading.has_key():
                return None
        except LabError as error:  # The results matter more.
            return str(error)
        return "Run `wandb login` and then `sync`, or set wandb.mode=offline."

    def _watch(self, trials: Sequence[Trial]) -> None:
        for trial in trials:
            if trial.run.key in self._models:
                continue
            heading = self._heading_of(trial)
            self._models[trial.run.key] = heading, trial
            if self._may_send and not records.has(self.store, heading.id) and not self._remedy:
                # While a trunk trains, it shows in the first of its branches.
                trunk = trial.run.stretches[0].key
                self._following().add(heading, History(trial, trunk not in self._trunks))
                self._trunks.add(trunk)

    def _following(self) -> Follower:
        if not self._follower:
            self._follower = Follower(sender := Sender(self.store))
            print(f"Runs go to W&B as they train; {sender.log} has the links.", file=sys.stderr)
        return self._follower

    def _write_offline(self) -> None:
        written = 0
        try:
            for heading, fill in self._finished():
                written += records.write(self.store, heading, fill)
        except Exception as error:  # The results are already written, and matter more.
            written += 1
            print(f"W&B was not logged: {first_line(error)}.", file=sys.stderr)
        finally:
            if written and "wandb" in sys.modules:
                sys.modules["wandb"].teardown()

    def _finished(self) -> list[tuple[Heading, Callable[[Any], None]]]:
        found: list[tuple[Heading, Callable[[Any], None]]] = [
            (heading, partial(_log_model, history))
            for heading, trial in self._models.values()
            if not records.has(self.store, heading.id) and (history := History(trial)).is_whole
        ]
        if report := self.report:
            result = report.result
            config = {"scale": result.scale, "metric": result.metric, "seeds": result.seeds}
            key = digest(result.name, verdict_rows(result), config)
            described = config | {"branch": result.branch}
            heading = self._heading(key, result.name, "comparison", described)
            found.append((heading, lambda run: log_comparison(run, report, self._board())))
        return found

    def _upload(self) -> None:
        """Have whatever is unsent sent in the background, or say why it stays."""
        if not self._may_send or not (runs := records.unsent(self.store)):
            return
        if self._remedy:
            print(f"{len(runs):,} W&B run(s) are not sent. {self._remedy}", file=sys.stderr)
            return
        sender = self._follower.sender if self._follower else Sender(self.store)
        sender.close()
        print(f"Sending to W&B in the background; its log is {sender.log}.", file=sys.stderr)

    def _heading(self, key: str, name: str, kind: str, config: dict[str, Any]) -> Heading:
        group = self.runner.settings.name or "experiment"
        return Heading(key, self.choice.project, self.choice.entity, group, name, kind, config)

    def _heading_of(self, trial: Trial) -> Heading:
        arm, run, seed = trial.arm, trial.run, trial.run.order.seed
        config = {"variant": arm.name, "seed": seed, "branch": self.runner.design.branch}
        config |= {"scale": reproduction.public_scale(run.scale)}
        config |= reproduction.public_variant(arm.variant)
        return self._heading(run.key, f"{arm.name}-seed{seed}", arm.name, config)

    def _board(self) -> list[list[object]]:
        groups, ours = boards.read_all(stored_files(self.store))[0], self.runner.conditions
        found = boards.rank([group for group in groups if group.conditions == ours])
        return [[r.rank, r.name, r.experiment, r.score, r.seeds] for b in found for r in b.rows]


def _log_model(history: History, run: Any) -> None:
    run.define_metric("*", step_metric="tokens")
    for step, row in history.whole():
        run.log(row, step=step)
