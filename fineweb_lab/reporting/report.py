"""An experiment's report."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from fineweb_lab.corpus.inspection.excerpts import Excerpt
from fineweb_lab.experiment.results import ExperimentResult
from fineweb_lab.reporting import experiment_tables, pages, wording
from fineweb_lab.reporting.changes import Change
from fineweb_lab.reporting.drawing import Drawing
from fineweb_lab.reporting.tables import Table


@dataclass(frozen=True)
class Report:
    result: ExperimentResult
    config: str = ""
    losses: dict[str, Any] = field(default_factory=dict)
    """Each variant's loss at each step, as the mean over its seeds."""
    removed: dict[str, list[Excerpt]] = field(default_factory=dict)
    """Excerpts of what each variant removes. They are all the document text that there is."""
    changes: dict[str, Change] = field(default_factory=dict)

    def write(self, out: Path) -> None:
        pages.write_page(out, self.html(with_documents=True), self.figures, self.tables)

    def html(self, with_documents: bool) -> str:
        removed = {name: found for name, found in self.removed.items() if found and with_documents}
        values = {"result": self.result, "config": self.config, "removed": removed}
        values |= {"changes": self.changes, "funnels": self._funnels}
        return pages.page("report.html", self.figures, self.tables, **values)

    @cached_property
    def _funnels(self) -> dict[str, str]:
        return pages.named("funnel", (v.name for v in self.result.variants if v.funnel))

    @cached_property
    def figures(self) -> dict[str, Drawing]:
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
        for variant in result.variants:
            if variant.funnel:
                own = self.changes[variant.name].steps if variant.name in self.changes else ()
                found[self._funnels[variant.name]] = wording.funnel(variant.funnel, own)
        return {name: table for name, table in found.items() if table.rows}
