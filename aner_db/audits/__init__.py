"""Audits: their results, and the checks of stored and of given rows."""
