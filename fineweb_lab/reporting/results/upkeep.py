"""What the commands that look after the store find."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class StatusResult:
    workdir: str
    stored: dict[str, dict[str, int]]
    commands: list[dict[str, Any]]
    jobs: list[dict[str, Any]]
    unfinished_runs: list[dict[str, Any]]
    wandb_unsent: int


@dataclass(frozen=True)
class CancelResult:
    commands: list[str]
    jobs: list[str]


@dataclass(frozen=True)
class CleanResult:
    listed_bytes: dict[str, int]
    freed_bytes: int
    entries_in_use: int


@dataclass(frozen=True)
class PrefetchResult:
    items: int
    source_files: int
    remote_files: int


@dataclass(frozen=True)
class SyncResult:
    sent: int
    unsent: int
