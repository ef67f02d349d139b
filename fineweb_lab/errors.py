"""The errors that users see: one message with the cause and the remedy."""

import difflib
import re
from collections.abc import Iterable


class LabError(Exception):
    """A failure that the user can act on. The command line prints it without a traceback."""


def unknown(what: str, name: object, known: Iterable[str]) -> LabError:
    """Return the error for a name that does not exist, with the nearest one that does."""
    names = sorted(set(known))
    nearest = difflib.get_close_matches(str(name), names, n=1, cutoff=0.6)
    if nearest:
        return LabError(f"Unknown {what} {name!r}. Did you mean {nearest[0]!r}?")
    listed = ", ".join(names[:16]) + (", ..." if len(names) > 16 else "")
    return LabError(f"Unknown {what} {name!r}. Choose from: {listed}.")


def first_line(error: BaseException) -> str:
    """Return enough of a library's exception to quote in a message."""
    lines = str(error).strip().splitlines()
    return scrubbed(lines[0])[:200].rstrip(".") if lines else type(error).__name__


def scrubbed(text: str) -> str:
    """Remove the password and the query, which can be a signature, from every URL in a text."""
    text = re.sub(r"(?<=://)[^\s/'\"]*@", "", text)
    return re.sub(r"(://[^\s?'\"]*)\?[^\s'\",\]]*", r"\1", text)
