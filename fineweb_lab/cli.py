"""The command line: Hydra in, frozen settings out. Nothing else sees a `DictConfig`."""

import gc
import importlib
import io
import os
import re
import sys
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from fineweb_lab.config import library
from fineweb_lab.errors import LabError, first_line, scrubbed, unknown
from fineweb_lab.execution.processes import keeping_workers

if TYPE_CHECKING:
    from fineweb_lab.config.settings import Settings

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


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    gc.set_threshold(100_000)  # A short command is mostly imports, which leave no garbage.
    warnings.filterwarnings("ignore", message="SOCKS support")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A name must not crash an ASCII terminal.
    with _exiting_on_errors():
        if {"--help", "-h"} & set(arguments):
            print(usage())
            return
        sys.argv[1:] = overrides = rewrite(arguments)
        library.register(overrides)
        # Let errors through, to be explained here instead of printed by Hydra with a trace.
        os.environ["HYDRA_FULL_ERROR"] = "1"
        with _explained(overrides), keeping_workers():
            _job()


@hydra.main(config_path="conf", config_name="config")
def _job(config: DictConfig) -> None:
    runtime = HydraConfig.get()
    is_one_of_many = runtime.mode == RunMode.MULTIRUN
    if is_one_of_many:
        config.out = os.path.join(config.out, str(runtime.job.num))
    # Among many jobs, Hydra lets the others finish and then names the one that failed.
    with nullcontext() if is_one_of_many else _exiting_on_errors():
        with _explained([]):
            settings = _settings(config, runtime.overrides.task)
        dispatch(settings)


def dispatch(settings: "Settings") -> Any:
    """Run a command and return its result. Each loads only the libraries that it needs."""
    if settings.command not in COMMANDS:
        raise unknown("command", settings.command, COMMANDS)
    return importlib.import_module(f"fineweb_lab.commands.{settings.command}").run(settings)


@contextmanager
def _exiting_on_errors() -> Iterator[None]:
    try:
        yield
    except LabError as error:
        sys.exit(scrubbed(f"Error: {error}"))
    except OSError as error:
        sys.exit(f"Error: {error}. Finished work is kept; fix this and run the command again.")
    except KeyboardInterrupt:
        print("Stopped. Finished work is kept; the same command resumes.", file=sys.stderr)
        sys.exit(130)


@contextmanager
def _explained(overrides: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise _explain(error, overrides) from None


def compose(*arguments: str) -> "Settings":
    """Return the settings that a command line would give."""
    overrides = rewrite(arguments)
    library.register(overrides)
    with _explained(overrides):
        return _settings(_compose(overrides), overrides)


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


def _compose(overrides: Sequence[str]) -> DictConfig:
    with hydra.initialize_config_dir(str(library.PACKAGE / "conf")):
        return hydra.compose("config", list(overrides))


def _settings(config: DictConfig, overrides: Sequence[str]) -> "Settings":
    from fineweb_lab.config.validation import to_settings

    tree: Any = OmegaConf.to_container(config, resolve=True)
    return to_settings(tree, overrides)


def _explain(error: Exception, overrides: Sequence[str]) -> LabError:
    from fineweb_lab.config.variants import keys_of

    if isinstance(error, MissingConfigException) and error.missing_cfg_file:
        group, _, name = error.missing_cfg_file.rpartition("/")
        return unknown(group or "config", name, library.files(group) or error.options or ())
    if isinstance(error, OverrideParseException):
        return LabError(
            f"Cannot parse {error.override!r}. Write key=value, a list as key=[a,b], "
            "and put text with other symbols in quotes."
        )
    if found := re.search(r"Ambiguous value for argument '([^']+)'", str(error)):
        return LabError(
            f"{found[1]} has a comma. Write a decimal with a point and a list as [a,b], "
            "or add -m to run one job per value."
        )
    if found := re.search(r"Could not override '([^']+)'", str(error)):
        choices = [o for o in overrides if o.partition("=")[0] in GROUPS and "," not in o]
        tree: Any = OmegaConf.to_container(_compose(choices))
        if library.BROKEN in tree:
            return LabError(tree[library.BROKEN])
        return _unknown_key(found[1], tree, {*keys_of(tree), *GROUPS})
    return LabError(" ".join(str(error).split("\n")[:2]).strip() or first_line(error))


def _unknown_key(key: str, tree: Any, known: set[str]) -> LabError:
    parts = key.split(".")
    if parts[:2] == ["recipe", "rules"] and parts[2:] and parts[2] not in tree["recipe"]["rules"]:
        return unknown("rule", parts[2], tree["recipe"]["rules"])
    if parts[0] == "source" and parts[1:]:
        known_sources = library.files("source")
        for name in ("files", "hub", "commoncrawl"):
            path = known_sources[name]
            if parts[1] not in tree["source"] and parts[1] in library.load(path):
                return LabError(f"source={tree['source']['kind']} has no {key}. Add source={name}.")
    if parts[0] == "sweep" and not tree["sweep"]:
        return LabError(f"{key} belongs to a sweep. Add experiment=sweep.")
    if (
        parts[0] == "executor"
        and tree["executor"]["kind"] == "local"
        and parts[1:2] in (["cpu"], ["gpu"], ["address"])
    ):
        return LabError(f"The local executor has no {key}. Add executor=slurm or executor=ray.")
    if parts[0] == "compare" and not tree["compare"]:
        return LabError(f"{key} belongs to a comparison. Add experiment=compare.")
    if (
        parts[0] == "variants"
        or "sbatch" in parts
        or "custom" in parts
        or parts[:2] == ["recipe", "dedup"]
    ):
        return LabError(f"{unknown('key', key, known)} To add a new one, write +{key}=.")
    return unknown("key", key, known)
