"""W&B's client, set up to tell nothing of the machine."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fineweb_lab.errors import LabError, first_line
from fineweb_lab.store.keys import digest

LONGEST_NAME = 64
"""W&B's limit for a job type."""
MOST_DELETIONS = 8
ENVIRONMENT = {
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_HOST": "fineweb_lab",
    "WANDB_PROGRAM": "fineweb_lab",
    # The client would go on for a quarter of an hour, even with a request that can never succeed.
    "WANDB_X_GRAPHQL_RETRY_MAX": "3",
    "WANDB_X_GRAPHQL_RETRY_WAIT_MIN_SECONDS": "0.5",
}
"""For the processes that send."""

Row = tuple[int, dict[str, float]]
"""W&B's step, and what is logged at it."""


@dataclass(frozen=True)
class Heading:
    """What a W&B run is of, where it goes, and how it is listed there."""

    key: str
    project: str
    entity: str | None
    group: str
    name: str
    kind: str
    config: dict[str, Any]

    @property
    def id(self) -> str:
        return id_for(self.key, self.project, self.entity)


def id_for(key: str, project: str, entity: str | None) -> str:
    return digest(key, project, entity)[:16]


def start_run(heading: Heading, run_id: str, folder: Path, **settings: Any) -> Any:
    import wandb

    return wandb.init(
        entity=heading.entity,
        project=heading.project,
        dir=folder,
        id=run_id,
        name=heading.name,
        group=heading.group[:LONGEST_NAME],
        job_type=heading.kind[:LONGEST_NAME],
        config=heading.config,
        settings=wandb.Settings(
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
            host="fineweb_lab",
            **settings,
        ),
    )


def ids(run_id: str) -> Iterator[str]:
    """Yield a run's id and those that replace it. W&B never takes a deleted run's id again."""
    for _ in range(MOST_DELETIONS):
        yield run_id
        run_id = digest(run_id)[:16]


def was_deleted(run_id: str, said: str) -> bool:
    return bool(re.search(rf"HTTP 409.*{run_id}", said))


def is_offline() -> bool:
    return os.environ.get("WANDB_MODE") in ("offline", "disabled", "dryrun")


def credentials() -> Any:
    """Ask the client, which knows the server that the user chose and where its key is kept."""
    import wandb
    from wandb.sdk import wandb_setup
    from wandb.sdk.lib import wbauth

    try:
        host = wandb_setup.singleton().settings.base_url
        return wbauth.authenticate_session(
            host=host, source=__name__, prompt=False, update_session=False
        )
    except (wandb.Error, ValueError) as error:
        raise LabError(f"{first_line(error)}. Correct that, or run `wandb login`.") from None
    finally:
        if not wandb.run:  # Or the client would keep these settings for the user's own runs.
            wandb.teardown()
