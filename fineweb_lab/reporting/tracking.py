"""Weights & Biases: a run per model, and one for the comparison.

Everything is logged offline, after the results are out. If there is a key, a process of its own
then uploads it, so that an outage can neither delay nor lose anything.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fineweb_lab.errors import first_line
from fineweb_lab.keys import digest
from fineweb_lab.reporting.results import ExperimentResult
from fineweb_lab.store import BusyError, Store

UPLOAD_SECONDS = 600
MOST_POINTS = 2000
TABLE_COLUMNS = ("variant", "tokens_kept_fraction", "score", "delta", "low", "high", "verdict")


@dataclass(frozen=True)
class TrackedRun:
    """A model's numbers, which are read only if they have not been logged yet."""

    key: str
    name: str
    config: dict[str, Any]
    step_tokens: int
    curve: Callable[[], dict[str, list[float]]]
    scores: Callable[[], dict[int, dict[str, float]]]


@dataclass
class Tracker:
    store: Store
    project: str
    entity: str | None
    logged: int = field(default=0, init=False)

    @property
    def folder(self) -> Path:
        return self.store.root / "wandb"

    def log(self, result: ExperimentResult, runs: Sequence[TrackedRun]) -> None:
        rows = [
            [
                v.name,
                v.tokens_kept_fraction,
                v.score,
                v.delta,
                *(v.interval or [None] * 2),
                v.verdict,
            ]
            for v in result.variants
        ]
        try:
            for run in runs:
                self._once(run.key, result.name, run.name, "train", run.config, _model(run))
            config = {"scale": result.scale, "metric": result.metric, "seeds": result.seeds}
            key = digest(result.name, rows, config)
            self._once(key, result.name, result.name, "comparison", config, _comparison(rows))
        except Exception as error:  # The results are already written, and matter more.
            print(f"W&B was not logged: {first_line(error)}.", file=sys.stderr)
        finally:
            if self.logged:
                sys.modules["wandb"].teardown()

    def upload_in_background(self) -> None:
        """Start sending whatever has not been sent, if the user is logged in."""
        is_offline = os.environ.get("WANDB_MODE") in ("offline", "disabled", "dryrun")
        if is_offline or not unsent(self.folder) or not _has_key():
            return
        with (self.folder / "upload.log").open("ab") as log:
            subprocess.Popen(
                [sys.executable, "-m", __name__, str(self.store.root)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        print(f"Sending to W&B in the background; its log is {log.name}.", file=sys.stderr)

    def _once(
        self, key: str, group: str, name: str, kind: str, config: Any, fill: Callable[[Any], None]
    ) -> None:
        run_id = digest(key, self.project, self.entity)[:16]
        marker = f"tracked/{run_id}"

        def write(_: Path) -> dict[str, Any]:
            for unfinished in self.folder.glob(f"offline-run-*-{run_id}"):
                shutil.rmtree(unfinished)
            with self._run(run_id, group, name, kind, config) as run:
                fill(run)
            return {}

        if not self.store.get(marker):
            with self.store.lease(marker):
                if not self.store.get(marker):
                    self.store.put(marker, write)

    @contextmanager
    def _run(self, run_id: str, group: str, name: str, kind: str, config: Any) -> Iterator[Any]:
        # Even offline, the client reports errors and stages tables in the home directory.
        os.environ["WANDB_ERROR_REPORTING"] = "false"
        os.environ.setdefault("WANDB_DATA_DIR", str(self.folder / "staging"))
        import wandb

        self.logged += 1
        settings = wandb.Settings(
            mode="offline",
            silent=True,
            console="off",
            # The command line and the environment can hold credentials.
            x_disable_meta=True,
            x_disable_stats=True,
            x_disable_machine_info=True,
            x_save_requirements=False,
            disable_git=True,
            save_code=False,
            symlink=False,
        )
        with wandb.init(
            entity=self.entity,
            project=self.project,
            dir=self.store.root,
            id=run_id,
            name=name,
            group=group,
            job_type=kind,
            config=config,
            settings=settings,
        ) as run:
            yield run


def unsent(folder: Path) -> list[Path]:
    runs = sorted(folder.glob("offline-run-*"))
    return [run for run in runs if not any(run.glob("*.synced"))]


def _model(tracked: TrackedRun) -> Callable[[Any], None]:
    def fill(run: Any) -> None:
        curve, scores = tracked.curve(), tracked.scores()
        steps = len(curve["loss"])
        run.define_metric("*", step_metric="tokens")
        for step in sorted({*range(steps, 0, -(steps // MOST_POINTS + 1)), *scores}):
            row = {
                "tokens": step * tracked.step_tokens,
                "loss": curve["loss"][step - 1],
                "tokens_per_second": tracked.step_tokens / curve["seconds"][step - 1],
            }
            run.log(row | {f"eval/{k}": v for k, v in scores.get(step, {}).items()}, step=step)

    return fill


def _comparison(rows: list[list[Any]]) -> Callable[[Any], None]:
    def fill(run: Any) -> None:
        import wandb

        run.log({"verdicts": wandb.Table(columns=list(TABLE_COLUMNS), data=rows)})

    return fill


def _has_key() -> bool:
    import netrc
    from urllib.parse import urlsplit

    if os.environ.get("WANDB_API_KEY"):
        return True
    host = urlsplit(os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")).netloc
    try:
        return host in netrc.netrc(os.environ.get("NETRC")).hosts
    except (OSError, netrc.NetrcParseError):
        return False


def _upload(store: Store) -> None:
    try:
        with store.lease("wandb-upload", wait=False):
            runs = [
                str(path)
                for path in unsent(store.root / "wandb")
                if store.get(f"tracked/{path.name.rpartition('-')[2]}")  # Not still being written.
            ]
            environment = os.environ | {"WANDB_ERROR_REPORTING": "false"}
            command = [sys.executable, "-m", "wandb", "sync", *runs]
            if runs:
                subprocess.run(command, env=environment, timeout=UPLOAD_SECONDS, check=False)
    except (BusyError, subprocess.TimeoutExpired) as error:
        print(f"Not sent now ({type(error).__name__}). The next experiment will try again.")


if __name__ == "__main__":
    _upload(Store(Path(sys.argv[1])))
