"""Try in minutes what could fail hours into an experiment."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

from rich import filesize

from fineweb_lab import workspace
from fineweb_lab.config.settings import ExperimentOptions
from fineweb_lab.corpus.forecast import check_readable
from fineweb_lab.corpus.provenance import source_name
from fineweb_lab.errors import LabError, first_line, scrubbed
from fineweb_lab.execution import scheduler
from fineweb_lab.execution.executor import Executor
from fineweb_lab.experiment import checks, cost, downloads, rehearsal
from fineweb_lab.experiment.design import Design
from fineweb_lab.experiment.starting import started
from fineweb_lab.experiment.workload import workload
from fineweb_lab.output.results import publish
from fineweb_lab.reporting.terminal import say
from fineweb_lab.store.entries import Store
from fineweb_lab.tracking import account
from fineweb_lab.training import devices

Options = ExperimentOptions


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str


@dataclass
class Result:
    checks: list[Check] = field(default_factory=list)
    tokens_per_second: float | None = None
    """Of one run."""

    def attempt(self, name: str, check: Callable[[], str], *needs: str) -> None:
        failed = [one.name for one in self.checks if one.name in needs and not one.passed]
        try:
            if failed:
                raise LabError(f"Not tried, since it needs what failed: {', '.join(failed)}.")
            passed, detail = True, check()
        except (LabError, OSError) as error:
            passed, detail = False, scrubbed(str(error) or first_line(error))
        self.checks.append(Check(name, passed, detail))
        say(f"{'ok' if passed else 'FAILED':<7}{name}: {detail}", "" if passed else "bold red")


def run(options: Options) -> Result:
    checks.check_question(options)
    result, output = Result(), options.output()
    with workspace.opened(options, output) as space:
        executor, options = space.executor, space.options

        @cache
        def settled() -> Options:
            return started(space.store, options)

        def train() -> str:
            speed = rehearsal.Rehearsal(executor, settled()).speed(options.executor.kind == "local")
            cost.note_speed(executor, settled(), speed)
            result.tokens_per_second = speed
            return f"Trained, saved, resumed and scored, at {speed:,.0f} tokens/s a run."

        result.attempt("source", lambda: _sources(space.store, options))
        result.attempt("downloads", lambda: _downloads(executor, options))
        result.attempt("W&B", lambda: account.check(options.wandb))
        result.attempt("devices", lambda: _devices(executor, settled()), "downloads")
        result.attempt("scheduler", lambda: _scheduler(executor, settled()), "devices")
        result.attempt("disk", lambda: _disk(settled()), "source", "devices")
        result.attempt("recipes", lambda: _recipes(executor, options), "source", "scheduler")
        result.attempt("training", train, "recipes")
        publish(output, result)
    if failed := [check.name for check in result.checks if not check.passed]:
        raise LabError(f"{len(failed)} of {len(result.checks)} checks failed: {', '.join(failed)}.")
    say("All passed. `plan` now uses that speed.")
    return result


def _sources(store: Store, options: Options) -> str:
    sources = dict.fromkeys(corpus.source for corpus in downloads.corpora(options))
    return " ".join(f"{source_name(one)} has {check_readable(store, one)}." for one in sources)


def _downloads(executor: Executor, options: Options) -> str:
    items = downloads.download(executor, options).all
    options.eval.check(items)
    return f"Every model and list is at hand, with {len(items):,} evaluation items."


def _devices(executor: Executor, settings: Options) -> str:
    chosen = devices.numerics(settings.devices)
    layout = devices.layout(settings.scale, settings.devices, executor.machine)
    ways = {"compiled": layout.compile, "ZeRO-1": layout.sharded, "recomputed": layout.recomputes}
    peak = devices.footprint(settings.scale, chosen, layout).peak(layout.micro_batch)
    how = ", ".join([chosen.kind, chosen.precision, *(name for name in ways if ways[name])])
    return (
        f"A run has {layout.processes} process(es) ({how}), each with {layout.micro_batch} "
        f"sequences a pass in about {filesize.decimal(peak)}."
    )


def _scheduler(executor: Executor, settings: Options) -> str:
    layout = devices.layout(settings.scale, settings.devices, executor.machine)
    on_gpus = devices.numerics(settings.devices).kind == "cuda"
    return scheduler.check(executor, on_gpus, layout.per_node, layout.nodes)


def _disk(settings: Options) -> str:
    store = Store.open(settings.workdir, read_only=True)
    with workspace.new_executor(store, settings.executor) as reader:
        training = cost.training_cost(reader, settings, workload(reader, Design(settings)))
    needed = training.disk_bytes + cost.corpus_cost(store, settings).disk_bytes
    free = shutil.disk_usage(store.root).free
    sizes = f"It needs about {filesize.decimal(needed)} in {store.root}, which has "
    sizes += f"{filesize.decimal(free)} free."
    if needed > free:
        raise LabError(f"{sizes} Free some, or move workdir=.")
    return sizes


def _recipes(executor: Executor, options: Options) -> str:
    funnels = [corpus.funnel for corpus in rehearsal.sample_corpora(executor, options)]
    fewest = min(funnels, key=lambda funnel: funnel.documents_out)
    if not fewest.documents_out:
        raise LabError("A recipe keeps nothing of its source. `inspect` shows which rule drops it.")
    return f"{len(funnels)} ran on a sample. The harshest kept {fewest.documents_out:,} documents."
