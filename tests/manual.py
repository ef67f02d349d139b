"""The manual's pages, and the commands that they show."""

import re
import shlex

from tests.support import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), ROOT / "analysis/README.md"]


def blocks(text):
    return re.findall(r"```(\w*)\n(.*?)```", text, re.S)


def commands(text):
    shell = "".join(body for kind, body in blocks(text) if kind == "sh").replace("\\\n", "")
    for name, value in re.findall(r'^(\w+)="(.*)"$', shell, re.M):
        shell = shell.replace(f"${name}", value)
    lines = re.findall(r"^python -m fineweb_lab (.*)", shell, re.M)
    return [shlex.split(line, comments=True) for line in lines]
