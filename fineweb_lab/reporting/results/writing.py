"""`results.json`."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fineweb_lab.errors import LabError
from fineweb_lab.files import write_atomically

FILE, ITEM_SCORES = "results.json", "items.parquet"


def prepare_folder(out: Path) -> None:
    """Make sure that results can be written, before the work that gives them."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        if not os.access(out, os.W_OK):
            raise PermissionError(0, "Permission denied")
    except OSError as error:
        raise LabError(f"Cannot write to {out}: {error.strerror}. Choose another out=.") from None


def write_results(out: Path, result: Any, **marks: bool) -> None:
    write_atomically(out / FILE, json.dumps(marks | asdict(result), indent=1, allow_nan=False))


def write_unless_taken(out: Path, result: Any) -> None:
    """Write what upkeep found, but never in place of an experiment's or a build's results."""
    path = out / FILE
    if not path.exists() or b'"upkeep": true' in path.read_bytes()[:32]:
        prepare_folder(out)
        write_results(out, result, upkeep=True)
