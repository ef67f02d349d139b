"""Templates in which users' text stays text."""

import re
from pathlib import Path

import jinja2


def render(name: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["markdown"] = _markdown
    return environment.get_template(name).render(values)


def _markdown(text: object) -> str:
    return re.sub(r"([\\`*\[\]<>|&#!]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(str(text).split()))
