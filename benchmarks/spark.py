"""Splitting on Spark, beside randomSplit. Without PySpark or Java there is nothing to measure."""

import importlib.util
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from harness import Result, peak_megabytes, scratch_folder, seconds, size_text

ROWS_OF_A_GROUP = 50
BUCKETS = 4096


def session():
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "3g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "8",
        "spark.log.level": "ERROR",
    }
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


def write(spark, rows: int, path: Path) -> None:
    """A patient's visits lie all over the files, and are of three classes, as 70, 20 and 10 in 100."""
    spark.range(0, rows, numPartitions=8).selectExpr(
        "id AS visit",
        f"pmod(xxhash64(id), {rows // ROWS_OF_A_GROUP}) AS patient",
        "get(array(0, 0, 0, 0, 0, 0, 0, 1, 1, 2), int(pmod(xxhash64(id, 1), 10))) AS y",
        "float(rand(1)) AS x",
    ).write.parquet(str(path))


def assigned(frame, **keys):
    from aner_db import spark as ads

    return ads.assign(ads.load(frame, label="y", **keys).partition(validation=0.1, test=0.1, seed=1), frame)


def ours(frame, **keys) -> None:
    assert len(assigned(frame, **keys).groupBy("role", "y").count().collect()) == 9


def peer(frame) -> None:
    for part in frame.randomSplit([0.8, 0.1, 0.1], seed=1):
        assert len(part.groupBy("y").count().collect()) == 3


def python_megabytes(path: Path) -> float:
    code = f"""
import sys
sys.path.insert(0, sys.argv[1])
from spark import assigned, session
assigned(session().read.parquet(sys.argv[2]), groups="patient", buckets={BUCKETS}).sparkSession.stop()"""
    return peak_megabytes(code, Path(__file__).parent, path)


def run(quick: bool) -> Iterator[Result]:
    if not importlib.util.find_spec("pyspark") or not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        return
    rows = int(os.environ.get("ANER_DB_SPARK_ROWS", 50_000 if quick else 50_000_000))
    ways = {
        f"{size_text(rows // ROWS_OF_A_GROUP)} groups": {"groups": "patient"},
        f"{BUCKETS:,} buckets": {"groups": "patient", "buckets": BUCKETS},
    }
    with scratch_folder() as folder:
        with session() as spark:
            for name, size in (("small", rows // 10), ("large", rows)):
                write(spark, size, folder / name)
            frame = spark.read.parquet(str(folder / "large"))
            warm_up = spark.read.parquet(str(min(folder.glob("small/*.parquet"))))
            peer(warm_up)
            for keys in ways.values():
                ours(warm_up, **keys)
            random_split = seconds(lambda: peer(frame))
            for name, keys in ways.items():
                work = f"Load, split and count the classes of each part: {size_text(rows)} rows in {name}"
                took = seconds(lambda keys=keys: ours(frame, **keys))
                yield Result(work, "`randomSplit` and the same counts", took, random_split, at_most=2.5)
        large, small = (python_megabytes(folder / name) for name in ("large", "small"))
    work = f"Peak memory of Python to load, split and assign {size_text(rows)} rows in buckets"
    yield Result(work, f"{size_text(rows // 10)} rows", large, small, "MB", at_most=1.05)
