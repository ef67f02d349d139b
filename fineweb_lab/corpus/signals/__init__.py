"""Signals: the numbers that rules compare with their thresholds."""
