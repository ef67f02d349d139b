"""Where an export may go: never over a user's own files, or over its source."""

from collections.abc import Sequence
from pathlib import Path

from fineweb_lab.corpus.sources.files import EXPORT_MARKER
from fineweb_lab.corpus.sources.source import is_url
from fineweb_lab.errors import LabError

FOLDERS = ("data", "sample", "tokens")
CARD = "README.md"


def check_destination(out: Path, sources: Sequence[str] = ()) -> None:
    """Refuse an export that would replace anything but an earlier export."""
    ours = (out / EXPORT_MARKER).read_text().split() if (out / EXPORT_MARKER).exists() else []
    for path in (out / name for name in (*FOLDERS, CARD)):
        if path.name not in ours and path.exists() and (path.is_file() or any(path.iterdir())):
            raise LabError(
                f"{path} exists and was not written by fineweb_lab, so it is left alone. "
                "Choose another folder with out=."
            )
        if any(not is_url(s) and Path(s).resolve().is_relative_to(path.resolve()) for s in sources):
            raise _inside(str(path))


def check_apart(url: str, sources: Sequence[str]) -> None:
    """Refuse a remote export that would replace its own source."""
    for place in (f"{url.rstrip('/')}/{name}/" for name in FOLDERS):
        if any(f"{s}/".startswith(place) or place.startswith(f"{s.rstrip('/')}/") for s in sources):
            raise _inside(place)


def _inside(place: str) -> LabError:
    return LabError(
        f"The source is inside {place}, which this build would replace. "
        "Choose another folder with out=."
    )
