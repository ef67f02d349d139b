"""Screens: every rule's effect, predicted from one reverse pass for each seed."""
