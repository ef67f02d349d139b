"""Asking a job to save and stop. The request is a file, so that every node of the job sees it."""

import os
from pathlib import Path

_VARIABLE = "FINEWEB_LAB_STOP"


class Stopped(BaseException):
    """The job has saved what it could, and may now end."""


def listen_at(path: Path) -> None:
    """Have this process and its children take `path`, once it exists, as the request."""
    path.unlink(missing_ok=True)
    os.environ[_VARIABLE] = str(path)


def is_asked() -> bool:
    return _VARIABLE in os.environ and os.path.exists(os.environ[_VARIABLE])


def raise_if_asked() -> None:
    if is_asked():
        raise Stopped
