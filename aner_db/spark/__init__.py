"""Spark counts, aner_db allocates, Spark joins. Only built-in functions run, so executors need no aner_db."""

from aner_db.extras import needing

with needing("spark", "pyspark"):
    import pyspark  # noqa: F401

from aner_db.spark.checking import check
from aner_db.spark.joining import assign, rows
from aner_db.spark.loading import load

__all__ = ["assign", "check", "load", "rows"]
