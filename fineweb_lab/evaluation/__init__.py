"""From a model to a score for each benchmark item."""
