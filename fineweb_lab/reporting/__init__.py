"""Results for people: the terminal, HTML, dataset cards and W&B."""
