"""FineWeb-2's last touches. Like masking, they drop nothing, and tokens are counted before them."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from typing import Any, ClassVar

from fineweb_lab.corpus.pool.columns import Edit
from fineweb_lab.corpus.steps.step import Flow, Step, Work


@dataclass(frozen=True)
class Ftfy(Edit):
    libraries = ("ftfy",)

    def apply(self, text: str, row: int = 0) -> str:
        import ftfy

        return ftfy.fix_text(text, _ftfy_settings())


@cache
def _ftfy_settings() -> Any:
    """As datatrove has them: repair the encoding, and leave the typography alone."""
    import ftfy

    typography = "fix_latin_ligatures fix_character_width uncurl_quotes fix_line_breaks"
    return ftfy.TextFixerConfig(normalization=None)._replace(
        **dict.fromkeys(typography.split(), False)  # type: ignore[arg-type]
    )


@dataclass(frozen=True)
class TableLines(Edit):
    """Put a break in place of each run of lines that hold only `|`, which Trafilatura leaves."""

    def apply(self, text: str, row: int = 0) -> str:
        runs = groupby(text.splitlines(), lambda line: "|" in line and not line.strip("| "))
        return "\n".join("\n" if is_rule else "\n".join(lines) for is_rule, lines in runs)


@dataclass(frozen=True)
class _Touch(Step):
    edit: ClassVar[Edit]

    def apply(self, flow: Flow) -> Work:
        yield from ()
        return replace(flow, masks=(*flow.masks, self.edit))


@dataclass(frozen=True)
class FixEncoding(_Touch):
    name = "fix_encoding"
    edit = Ftfy()


@dataclass(frozen=True)
class ClearTableLines(_Touch):
    name = "clear_table_lines"
    edit = TableLines()
