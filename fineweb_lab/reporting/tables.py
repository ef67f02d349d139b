"""Tables, and their forms as CSV and Markdown, in which users' text stays text."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

Row = tuple[str, ...]
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?%?")


class Cell(str):
    """A figure as it is shown, which keeps its numbers before rounding for CSV."""

    values: dict[str, object]
    """By what each adds to its column's name."""

    def __new__(cls, text: str, value: object = None, **named: object) -> Self:
        cell = super().__new__(cls, text)
        cell.values = ({} if value is None and named else {"": value}) | named
        return cell


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    """How many of the first columns hold text. The others hold figures."""
    marked: Collection[int] = ()
    """The rows that a page should draw the eye to."""

    def is_text(self, place: int) -> bool:
        return place < self.text_columns or self.columns[place] == "verdict"

    def records(self) -> list[list[object]]:
        """Return the header and the rows as shown, but unrounded and with one number to a cell."""
        rows = [list(map(_values, row)) for row in self.rows]
        fields = [
            (place, part)
            for place in range(len(self.columns))
            for part in dict.fromkeys(part for row in rows for part in row[place]) or [""]
        ]
        header: list[object] = [
            self.columns[place] + (part and f" {part}") for place, part in fields
        ]
        return [header, *([row[place].get(part) for place, part in fields] for row in rows)]

    def csv_lines(self) -> list[str]:
        """Return the text of the header, then of each row. `markdown_lines` does the same."""
        return [_csv_line([_inert(cell) for cell in row]) for row in self.records()]

    def markdown_lines(self) -> list[str]:
        rules = ["---" if self.is_text(place) else "---:" for place in range(len(self.columns))]
        header, *rows = ([markdown(cell) for cell in row] for row in (self.columns, *self.rows))
        first, second, *rest = (f"| {' | '.join(row)} |\n" for row in (header, rules, *rows))
        return [first + second, *rest]

    def as_csv(self) -> str:
        return "".join(self.csv_lines())

    def as_markdown(self) -> str:
        return "".join(self.markdown_lines())


def markdown(text: object) -> str:
    """Escape marks, and what would make a link of a bare address."""
    marks = r"([\\`*\[\]<>|&#!~$]|(?<!\w)_|_(?!\w)|:(?=//)|(?<=www)\.|@)"
    return re.sub(marks, r"\\\1", " ".join(str(text).split()))


def _values(cell: str) -> dict[str, object]:
    if isinstance(cell, Cell):
        return cell.values
    return {"": cell} if cell else {}


def _csv_line(row: Sequence[object]) -> str:
    csv.writer(text := io.StringIO()).writerow(row)
    return text.getvalue().removesuffix("\r\n") + "\n"  # As it is after a trip through HTML.


def _inert(cell: object) -> object:
    """Keep a spreadsheet from taking text for a formula."""
    if not isinstance(cell, str) or _NUMBER.fullmatch(cell):
        return cell
    return (
        f"'{cell}"
        if cell.lstrip()[:1] in tuple("=+-@＝＋－＠") or cell[:1] in tuple("\t\r\n")
        else cell
    )
