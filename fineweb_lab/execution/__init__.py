"""Running lists of tasks, with progress, on the machines at hand."""
