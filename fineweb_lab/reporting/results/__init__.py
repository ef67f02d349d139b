"""What each command finds, as it is written to `results.json`."""
