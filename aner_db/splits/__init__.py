"""Splits: a planner for each kind, and saving, reopening and exporting any plan."""
