"""The W&B run that holds an experiment's verdicts, charts, leaderboard and report."""

from typing import Any

from fineweb_lab.experiment.results import ExperimentResult
from fineweb_lab.reporting import wording
from fineweb_lab.reporting.report import Report

BOARD_COLUMNS = ["rank", "name", "experiment", "score", "seeds"]


def verdict_rows(result: ExperimentResult) -> list[tuple[object, ...]]:
    header = ("variant", "tokens_kept_fraction", "score", "delta", "low", "high", "verdict")
    rows = (
        (v.name, v.tokens_kept_fraction, v.score, v.delta, *(v.interval or [None] * 2), v.verdict)
        for v in result.variants
    )
    counts = [len(variant.scores) for variant in result.variants]
    if len(set(counts)) == 1:
        return [header, *rows]
    return [(*header, "seeds"), *((*row, n) for row, n in zip(rows, counts, strict=True))]


def log_comparison(run: Any, report: Report, board: list[list[object]]) -> None:
    import wandb

    def table(rows: Any) -> Any:
        return wandb.Table(columns=list(rows[0]), data=[list(row) for row in rows[1:]])

    verdicts = verdict_rows(report.result)
    kept = "tokens_kept_fraction"
    logged = {
        "verdicts": table(verdicts),
        "leaderboard": table([BOARD_COLUMNS, *board]),
        "differences": wandb.plot.bar(table(verdicts), "variant", "delta", "Difference"),
        "cost": wandb.plot.scatter(table(verdicts), kept, "score", "Score by tokens kept"),
    }
    if sweep := report.tables.get("sweep"):
        curve = table(sweep.records())
        logged["sweep"] = wandb.plot.line(curve, "threshold", "delta", title="Sweep")
    run.log(logged)
    run.summary["answer"] = wording.answer(report.result)
    artifact = wandb.Artifact(f"report-{run.id}", "report")
    with artifact.new_file("report.html", encoding="utf-8") as file:
        file.write(report.html(with_documents=False))
    run.log_artifact(artifact)
