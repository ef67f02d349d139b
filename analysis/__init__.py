"""Benchmarks and studies of the lab itself."""
