"""Find out whether a corpus filter makes a better model."""

from fineweb_lab.api import (
    LabError,
    load_item_scores,
    load_results,
    load_signals,
    run,
    run_experiment,
)

__all__ = ["LabError", "load_item_scores", "load_results", "load_signals", "run", "run_experiment"]
