"""Spark counts, aner_db allocates, Spark joins. Only built-in functions run, so executors need no aner_db."""

try:
    import pyspark  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "pyspark":
        raise
    raise ModuleNotFoundError(
        'aner_db.spark needs PySpark.\n  Fix: pip install "aner-db[spark]".', name="pyspark"
    ) from error

from aner_db.spark.checking import check
from aner_db.spark.joining import assign, rows
from aner_db.spark.loading import load

__all__ = ["assign", "check", "load", "rows"]
