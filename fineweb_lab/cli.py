"""The command line: Hydra in, frozen settings out. Nothing else sees a `DictConfig`."""

import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from fineweb_lab.config import library
from fineweb_lab.config.arguments import COMMANDS, rewrite, usage
from fineweb_lab.errors import LabError, scrubbed, unknown
from fineweb_lab.execution.processes import OBJECTS_PER_COLLECTION, keeping_workers
from fineweb_lab.files import write_atomically

if TYPE_CHECKING:
    from fineweb_lab.config.settings import Settings


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    gc.set_threshold(OBJECTS_PER_COLLECTION)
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
        _hide_credentials(Path(runtime.sweep.dir, "multirun.yaml"))
    # Among many jobs, Hydra lets the others finish and then names the one that failed.
    with nullcontext() if is_one_of_many else _exiting_on_errors():
        with _explained([]):
            settings = _settings(config, runtime.overrides.task)
        dispatch(settings)


def _hide_credentials(record: Path) -> None:
    """Hydra's record of a multirun holds the command line, and lies among the results."""
    with suppress(FileNotFoundError):
        write_atomically(record, scrubbed(record.read_text("utf-8")))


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
        from fineweb_lab.config.mistakes import explain

        raise explain(error, overrides, lambda given: _tree(_compose(given), False)) from None


def compose(*arguments: str) -> "Settings":
    """Return the settings that a command line would give."""
    overrides = rewrite(arguments)
    library.register(overrides)
    with _explained(overrides):
        return _settings(_compose(overrides), overrides)


def _compose(overrides: Sequence[str]) -> DictConfig:
    with hydra.initialize_config_dir(str(library.PACKAGE / "conf")):
        return hydra.compose("config", list(overrides))


def _settings(config: DictConfig, overrides: Sequence[str]) -> "Settings":
    from fineweb_lab.config.validation import to_settings

    return to_settings(_tree(config, True), overrides)


def _tree(config: DictConfig, resolve: bool) -> Any:
    return OmegaConf.to_container(config, resolve=resolve)
