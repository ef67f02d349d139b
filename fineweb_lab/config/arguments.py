"""The command line's own grammar, and how it is put into Hydra's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_type_hints

from hydra.core.config_store import ConfigStore

from fineweb_lab.config import library
from fineweb_lab.errors import LabError

GROUPS = ("experiment", "recipe", "source", "scale", "eval", "executor")
# Hydra's grammar rejects paths with brackets, = or accents, and reads 2024_10 as a number.
_TEXT_KEY = re.compile(
    r"workdir|out|start_from|language_model"
    r"|eval\.heldout|eval\.custom\.[^.]+\.path|scale\.tokenizer\.name"
    r"|source\.(path|url|dump|config|revision|columns\.\w+|files)|compare\.paths|executor\.address"
    r"|executor\.[cg]pu\.(setup|partition|account|qos|sbatch\.[\w-]+)"
    r"|recipe\.(dedup\.against|decontaminate\.tasks|repeat\.by|language\.config)"
    r"|.*rules\.[^.]+\.(function|filter|model|table|column|label|drop_if)"
)
_OPTIONAL_KEY = re.compile(
    r"variants|"
    r"recipe\.(rules\.[^.]+\.removes|dedup\.(against|export_as)|decontaminate\.tasks|repeat\..+)"
)
"""Few recipes have these, and the others take them without a plus."""
_LIST_KEYS = ("source.path", "compare.paths", "recipe.dedup.against", "recipe.decontaminate.tasks")
_SWITCHES = ("-m", "--multirun", "--resolve", "-h", "--help")
# Hydra's record of a multirun, and its launchers' files, hold the command line.
_MULTIRUN_FOLDER = "hydra.sweep.dir='${workdir}/logs/${now:%Y%m%d-%H%M%S-%f}-multirun'"


def command_named(arguments: Sequence[str]) -> str | None:
    """Return the command, which is the word that is neither a setting nor one of Hydra's flags."""
    words = [word for word, is_flag in _flagged(arguments) if not is_flag]
    named = [word.removeprefix("command=") for word in words]
    found = list(dict.fromkeys(word for word in named if "=" not in word and word[:1] != "~"))
    if len(found) > 1:
        raise LabError(
            f"Give one command, not {found[0]!r} and {found[1]!r}. Settings are key=value."
        )
    return found[0] if found else None


def keys_given(arguments: Sequence[str]) -> list[str]:
    words = (word for word, is_flag in _flagged(arguments) if not is_flag)
    return [re.split("[=@]", word.lstrip("+~"))[0].replace("/", ".") for word in words]


def own_defaults(options: type) -> dict[str, Any]:
    """Return the keys that a command's options add to the shared config."""
    own = {field.name: field.default for field in fields(options) if field.default is not MISSING}
    return dict(library.as_tree(own))


def rewrite(arguments: Sequence[str], command: str, options: type) -> list[str]:
    """Put a command line into Hydra's grammar, and offer Hydra the files and keys that it names."""
    is_sweep, own = bool({"-m", "--multirun"} & set(arguments)), own_defaults(options)
    texts = dict(_text_keys(options, own))
    rewritten = []
    library.forget_files()
    for argument, is_flag in _flagged(arguments):
        key, equals, value = argument.partition("=")
        bare = key.lstrip("+")
        if is_flag:
            pass
        elif key == "command" or not (equals or key.startswith("~")):
            continue
        elif key in library.FOLDERS and value.lower().endswith(library.SUFFIXES):
            names = (library.add_file(key, v) for v in (value.split(",") if is_sweep else [value]))
            argument = f"{key}={','.join(names)}"
        elif (bare in texts or _TEXT_KEY.fullmatch(bare)) and not _is_literal(value):
            if (texts.get(bare) or bare in _LIST_KEYS) and re.fullmatch(r"\[.*]", value):
                argument = f"{key}=[{_quoted_list(value[1:-1])}]"
            else:
                argument = f"{key}={_quoted_list(value) if is_sweep else _quoted(value)}"
        rewritten.append("++" * bool(_OPTIONAL_KEY.fullmatch(key)) + argument)
    ConfigStore.instance().store(
        "given", own | {"command": command}, "keys", "_global_", replace=True
    )
    library.register(rewritten)
    # Hydra takes settings only in one run, without a flag between them.
    first = next((n for n, (_, is_flag) in enumerate(_flagged(rewritten)) if not is_flag), 0)
    return [*rewritten[:first], *[_MULTIRUN_FOLDER] * is_sweep, *rewritten[first:]]


def _flagged(arguments: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Yield each argument, and whether it is one of Hydra's flags or the value of one."""
    for before, word in zip(["", *arguments], arguments, strict=False):
        is_value = before.startswith("-") and before not in _SWITCHES and "=" not in before + word
        yield word, word.startswith("-") or is_value


def _text_keys(
    kind: type, defaults: dict[str, Any], prefix: str = ""
) -> Iterator[tuple[str, bool]]:
    """Yield each of a command's own keys that holds text, and whether it can hold a list."""
    for name, hint in get_type_hints(kind).items():
        if name in defaults and is_dataclass(hint):
            yield from _text_keys(hint, defaults[name], f"{prefix}{name}.")  # type: ignore[arg-type]
        elif name in defaults and {str, Path} & {hint, *get_args(hint)}:
            yield prefix + name, tuple[str, ...] in (hint, *get_args(hint))


def _is_literal(value: str) -> bool:
    return bool(re.match(r"""['"]|(null|true|false)$""", value))


def _quoted(text: str) -> str:
    from hydra.core.override_parser.types import Quote, QuotedString

    return QuotedString(text.replace("${", r"\${"), Quote.single).with_quotes()


def _quoted_list(text: str) -> str:
    parts = re.findall(r"""\s*('[^']*'|"[^"]*"|[^,]+)""", text)
    return ",".join(part if part[0] in "'\"" else _quoted(part.strip()) for part in parts)
