"""Reproducible splits, and a registry of which rows each model saw."""
