"""The command line's own grammar, and how it is put into Hydra's."""

import re
import textwrap
from collections.abc import Sequence

from fineweb_lab.config import library
from fineweb_lab.errors import unknown

COMMANDS = {
    "experiment": "(the default) train each variant and give verdicts",
    "plan": "say what an experiment would do and cost",
    "build": "apply a recipe and write the corpus as Parquet",
    "inspect": "show what each rule removes, or why inspect.url= was dropped",
    "discover": "propose rules from discover.better= and discover.worse=",
    "label": "have a language model score documents: label.model=",
    "classifier": "train a quality scorer on classifier.labels=",
    "evaluate": "score any Hugging Face causal model: model=",
    "leaderboard": "rank every corpus in the store",
    "status": "say what is stored and what is running",
    "cancel": "stop what is running",
    "clean": "free space in the store",
    "prefetch": "download what offline nodes will need",
    "sync": "send unsent runs to W&B",
}
GROUPS = ("experiment", "recipe", "source", "scale", "eval", "executor")
# Hydra's grammar rejects paths with brackets, = or accents, and reads 2024_10 as a number.
_TEXT_KEY = re.compile(
    r"\+*(workdir|out|model|language_model|eval\.heldout|eval\.custom\.[^.]+\.path"
    r"|scale\.tokenizer\.name|source\.(path|url|dump|config|revision|columns\.\w+|files)"
    r"|compare\.paths|leaderboard\.merge|inspect\.url|discover\.(better|worse)"
    r"|classifier\.(labels|test|encoder|text|score)|label\.(url|model|rubric)|executor\.address"
    r"|executor\.[cg]pu\.(setup|partition|account|qos|sbatch\.[\w-]+)"
    r"|.*rules\.[^.]+\.(function|filter|model|table|column|label|drop_if))"
)
_LIST_KEYS = ("source.path", "compare.paths", "leaderboard.merge")


def rewrite(arguments: Sequence[str]) -> list[str]:
    """Put a command line into Hydra's grammar."""
    is_sweep = bool({"-m", "--multirun"} & set(arguments))
    rewritten = []
    library.forget_files()
    for before, argument in zip(["", *arguments], arguments, strict=False):
        key, equals, value = argument.partition("=")
        is_option = argument.startswith(("-", "~")) or (
            before.startswith("-") and before not in ("-m", "--multirun", "--resolve")
        )
        if not equals and not is_option:
            if argument not in COMMANDS:
                raise unknown("command", argument, COMMANDS)
            argument = f"command={argument}"
        elif key in library.FOLDERS and value.lower().endswith(library.SUFFIXES):
            names = (library.add_file(key, v) for v in (value.split(",") if is_sweep else [value]))
            argument = f"{key}={','.join(names)}"
        elif _TEXT_KEY.fullmatch(key) and not re.match(r"""['"]|(null|true|false)$""", value):
            if key.endswith(_LIST_KEYS) and re.fullmatch(r"\[.*]", value):
                argument = f"{key}=[{_quoted_list(value[1:-1])}]"
            else:
                argument = f"{key}={_quoted_list(value) if is_sweep else _quoted(value)}"
        if is_sweep and key == "out" and "://" in value:  # Hydra's own files need a folder.
            rewritten.append("hydra.sweep.dir=${workdir}/logs/multirun")
        rewritten.append(argument)
    return rewritten


def usage() -> str:
    lines = ["Usage: python -m fineweb_lab [COMMAND] [key=value ...]", "", "Commands"]
    lines += [f"  {name:<13}{purpose}" for name, purpose in COMMANDS.items()]
    lines += ["", "Choices"]
    for group in GROUPS:
        first, names = f"  {group + '=':<13}", ", ".join(sorted(library.files(group)))
        lines += textwrap.wrap(names, 80, initial_indent=first, subsequent_indent=" " * 15)
    lines += [
        "",
        "Examples",
        "  python -m fineweb_lab experiment=filter_lines_ratio",
        "  python -m fineweb_lab build source=files source.path=crawl/ out=corpus",
        "",
        "--cfg job prints every key that can be overridden. -m sweeps, as in Hydra.",
    ]
    return "\n".join(lines)


def _quoted(text: str) -> str:
    from hydra.core.override_parser.types import Quote, QuotedString

    return QuotedString(text.replace("${", r"\${"), Quote.single).with_quotes()


def _quoted_list(text: str) -> str:
    parts = re.findall(r"""\s*('[^']*'|"[^"]*"|[^,]+)""", text)
    return ",".join(part if part[0] in "'\"" else _quoted(part.strip()) for part in parts)
