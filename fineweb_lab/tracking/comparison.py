"""The W&B run that holds an experiment's verdicts, charts, leaderboard and report."""

from typing import Any

from fineweb_lab.reporting import wording
from fineweb_lab.reporting.report import Report

BOARD_COLUMNS = ["rank", "name", "experiment", "score", "seeds"]


def log_comparison(run: Any, report: Report, board: list[list[object]]) -> None:
    import wandb

    def table(rows: Any) -> Any:
        return wandb.Table(columns=list(rows[0]), data=[list(row) for row in rows[1:]])

    verdicts = report.tables["verdicts"].exact
    kept = "tokens_kept_fraction"
    logged = {
        "verdicts": table(verdicts),
        "leaderboard": table([BOARD_COLUMNS, *board]),
        "differences": wandb.plot.bar(table(verdicts), "variant", "delta", "Difference"),
        "cost": wandb.plot.scatter(table(verdicts), kept, "score", "Score by tokens kept"),
    }
    if sweep := report.tables.get("sweep"):
        logged["sweep"] = wandb.plot.line(table(sweep.exact), "threshold", "delta", title="Sweep")
    run.log(logged)
    run.summary["answer"] = wording.answer(report.result)
    artifact = wandb.Artifact(f"report-{run.id}", "report")
    with artifact.new_file("report.html", encoding="utf-8") as file:
        file.write(report.html(with_documents=False))
    run.log_artifact(artifact)
