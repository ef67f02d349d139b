"""An experiment's report."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from fineweb_lab.experiment.results import ExperimentResult
from fineweb_lab.reporting import experiment_tables, pages, wording
from fineweb_lab.reporting.tables import Table


@dataclass(frozen=True)
class Report:
    result: ExperimentResult
    config: str = ""
    losses: dict[str, Any] = field(default_factory=dict)
    """Each variant's loss at each step, as the mean over its seeds."""
    removed: dict[str, list[dict[str, str]]] = field(default_factory=dict)
    """Excerpts of what each variant removes. They are all the document text that there is."""

    def write(self, out: Path) -> None:
        pages.write_page(out, self.html(with_documents=True), self.figures, self.tables)

    def html(self, with_documents: bool) -> str:
        removed = {name: found for name, found in self.removed.items() if found and with_documents}
        values = {"result": self.result, "config": self.config, "removed": removed}
        return pages.page("report.html", self.figures, self.tables, **values)

    @cached_property
    def figures(self) -> dict[str, str]:
        from fineweb_lab.reporting import figures

        result = self.result
        found = {"differences": figures.differences(result)}
        if result.sweep:
            found["sweep"] = figures.sweep_curve(result)
        if any(v.same_source and v.delta and v.tokens_kept_fraction != 1 for v in result.variants):
            found["cost"] = figures.cost(result)
        if any(len(variant.curve) > 1 for variant in result.variants):
            found["scores"] = figures.score_curves(result)
        if self.losses:
            found["losses"] = figures.loss_curves(result, self.losses)
        return found

    @cached_property
    def tables(self) -> dict[str, Table]:
        result = self.result
        found = {
            "verdicts": experiment_tables.verdicts(result),
            "sweep": experiment_tables.sweep(result),
            "predictions": experiment_tables.predictions(result),
            "mixes": experiment_tables.mixes(result),
            "paper": experiment_tables.paper(result),
            "tasks": experiment_tables.tasks(result),
            "seeds": experiment_tables.seeds(result),
            "contamination": experiment_tables.contamination(result),
        }
        if len(result.across_scales) > 1:
            found["scales"] = experiment_tables.scales(result)
        for place, variant in enumerate(result.variants):
            if variant.funnel:
                found[f"funnel-{place}"] = wording.funnel(variant.funnel)
        return {name: table for name, table in found.items() if table.rows}
