"""An experiment's report: one HTML file that needs no network."""

from pathlib import Path

from fineweb_lab.reporting import wording
from fineweb_lab.reporting.results import ExperimentResult, VariantResult
from fineweb_lab.reporting.templating import render
from fineweb_lab.store import write_atomically


def write_report(path: Path, result: ExperimentResult) -> None:
    from fineweb_lab.reporting import figures

    tasks = dict.fromkeys(task for variant in result.variants for task in variant.tasks)
    has_curves = any(len(variant.curve) > 1 for variant in result.variants)
    page = render(
        "report.html",
        result=result,
        wording=wording,
        differences=figures.differences(result),
        sweep_curve=result.sweep and figures.sweep_curve(result),
        training_curves=has_curves and figures.training_curves(result),
        task_columns=("variant", *tasks),
        task_rows=[(v.name, *(_task_cell(v, task) for task in tasks)) for v in result.variants],
        seed_rows=[
            (
                v.name,
                *map(wording.number, v.scores),
                f"{v.pairing_gain:.1f}" if v.pairing_gain else "",
            )
            for v in result.variants
        ],
        contamination_rows=[_contamination_row(variant) for variant in result.variants],
    )
    write_atomically(path, page)


def _task_cell(variant: VariantResult, task: str) -> str:
    found = variant.tasks.get(task)
    if found is None:
        return ""
    return wording.number(found.delta, "+") if variant.verdict else wording.number(found.score)


def _contamination_row(variant: VariantResult) -> wording.Row:
    clean = [score for score in variant.contamination.clean_scores if score is not None]
    without = wording.number(sum(clean) / len(clean) if clean else None)
    return (
        variant.name,
        str(len(variant.contamination.items)),
        wording.number(variant.score),
        without,
    )
