"""Pages: single HTML files that need no network, with their figures and tables also as files."""

import base64
import hashlib
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from fineweb_lab.config.recipe_files import file_names
from fineweb_lab.reporting import colours, wording
from fineweb_lab.reporting.drawing import Drawing
from fineweb_lab.reporting.tables import Table, markdown
from fineweb_lab.store.disk import write_atomically

if TYPE_CHECKING:
    import jinja2

TEMPLATES = Path(__file__).parent / "templates"
SCRIPTS = ("page.js", "tables.js", "excerpts.js")
PAGE = "report.html"
FILES = (PAGE, "figures", "tables")


def render(name: str, **values: object) -> str:
    return _environment().get_template(name).render(values)


def page(name: str, figures: dict[str, Drawing], tables: dict[str, Table], **values: object) -> str:
    """Render a page. Its policy lets only its own script run, and nothing be fetched."""
    files = (*(TEMPLATES / shared for shared in SCRIPTS), (TEMPLATES / name).with_suffix(".js"))
    script = "\n".join(file.read_text(encoding="utf-8") for file in files if file.exists())
    checksum = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return render(name, figures=figures, tables=tables, script=script, checksum=checksum, **values)


def write_page(out: Path, html: str, figures: dict[str, Drawing], tables: dict[str, Table]) -> None:
    parts = {f"figures/{name}.svg": drawing.wide for name, drawing in figures.items()}
    for name, table in tables.items():
        parts |= {f"tables/{name}.csv": table.as_csv(), f"tables/{name}.md": table.as_markdown()}
    for name, text in {**parts, PAGE: html}.items():
        write_atomically(out / name, text)


def named(kind: str, subjects: Iterable[str]) -> dict[str, str]:
    """Return a name for each subject's figure or table, which can be that of a file."""
    names = list(subjects)
    return {name: f"{kind}-{stem}" for name, stem in zip(names, file_names(names), strict=True)}


@cache
def _environment() -> "jinja2.Environment":
    import jinja2
    from markupsafe import Markup

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["markdown"] = markdown
    environment.filters["thousands"] = "{:,}".format
    environment.filters["breakable"] = lambda text: Markup("<wbr>").join(
        re.split(r"(?<=\w[_=/])(?=\w)|(?<=\w\.)(?=[a-z])", text)
    )
    environment.globals |= {"wording": wording, "theme": colours.THEME}
    return environment
