"""Asking a job to save and stop. The request is a file, so that every node of the job sees it."""

import os
from pathlib import Path

_VARIABLE = "FINEWEB_LAB_STOP"


class Stopped(BaseException):
    """The job has saved what it could, and may now end."""


def listen_at(path: Path) -> None:
    """Have this process and its children take `path`, once it exists, as the request."""
    os.environ[_VARIABLE] = str(path)
    for earlier in (path, _receipt()):
        earlier.unlink(missing_ok=True)


def can_be_asked() -> bool:
    return _VARIABLE in os.environ


def ask() -> None:
    Path(os.environ[_VARIABLE]).touch()


def is_asked() -> bool:
    return can_be_asked() and os.path.exists(os.environ[_VARIABLE])


def raise_if_asked() -> None:
    if is_asked():
        raise Stopped


def note_saved() -> None:
    """Say that a later attempt will go on from further along, and so is worth making."""
    if can_be_asked():
        _receipt().touch()


def has_saved() -> bool:
    return _receipt().exists()


def _receipt() -> Path:
    return Path(os.environ[_VARIABLE]).with_suffix(".saved")
