"""Tables, and their forms as CSV and Markdown, in which users' text stays text."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

Row = tuple[str, ...]
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?%?")


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    """How many of the first columns hold text. The others hold figures."""
    exact: Sequence[Sequence[object]] | None = None
    """For CSV: a header and rows that are not rounded, with one number to a cell."""

    def is_text(self, place: int) -> bool:
        return place < self.text_columns or self.columns[place] == "verdict"

    def as_csv(self) -> str:
        text = io.StringIO()
        rows = self.exact or [self.columns, *self.rows]
        csv.writer(text).writerows([_inert(cell) for cell in row] for row in rows)
        return text.getvalue()

    def as_markdown(self) -> str:
        rules = ["---" if self.is_text(place) else "---:" for place in range(len(self.columns))]
        header, *rows = ([markdown(cell) for cell in row] for row in (self.columns, *self.rows))
        return "".join(f"| {' | '.join(row)} |\n" for row in (header, rules, *rows))


def markdown(text: object) -> str:
    """Escape marks, and what would make a link of a bare address."""
    marks = r"([\\`*\[\]<>|&#!~$]|(?<!\w)_|_(?!\w)|:(?=//)|(?<=www)\.|@)"
    return re.sub(marks, r"\\\1", " ".join(str(text).split()))


def _inert(cell: object) -> object:
    """Keep a spreadsheet from taking text for a formula."""
    if not isinstance(cell, str) or _NUMBER.fullmatch(cell):
        return cell
    return (
        f"'{cell}"
        if cell.lstrip()[:1] in tuple("=+-@＝＋－＠") or cell[:1] in tuple("\t\r\n")
        else cell
    )
