"""Hydra finds these files as a package."""
