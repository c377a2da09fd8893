"""One Spark session for all these tests, with two executor processes on the loopback interface."""

import importlib.util
import os
import shutil
import sys
import time
from pathlib import Path

import pytest

# ANER_DB_SPARK_MASTER="local[1]" is lighter, for working on one test.
MASTER = os.environ.get("ANER_DB_SPARK_MASTER", "local-cluster[2,1,2048]")
LOOPBACK = "127.0.0.1"


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    if not importlib.util.find_spec("pyspark") or not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("these tests need PySpark and Java")
    import pyspark
    from pyspark.sql import SparkSession

    # A local cluster writes its logs into Spark's home, so it gets one of links.
    folder = tmp_path_factory.mktemp("spark")
    for name in ("bin", "jars", "python"):
        (folder / name).symlink_to(Path(pyspark.__file__).with_name(name))
    environment = {
        "SPARK_LOCAL_IP": LOOPBACK,
        "SPARK_LOCAL_HOSTNAME": LOOPBACK,
        "SPARK_HOME": str(folder),
        "PYSPARK_PYTHON": sys.executable,
    }
    quick_start = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = {
        "spark.driver.host": LOOPBACK,
        "spark.driver.bindAddress": LOOPBACK,
        "spark.driver.extraJavaOptions": quick_start,
        "spark.executor.extraJavaOptions": quick_start,
        "spark.executorEnv.SPARK_LOCAL_IP": LOOPBACK,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.master.rest.enabled": "false",
        "spark.locality.wait": "0",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        session = SparkSession.builder.master(MASTER).config(map=settings).getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    deadline = time.monotonic() + 120
    while MASTER.startswith("local-cluster") and len(executors(session)) < 2:
        assert time.monotonic() < deadline, "the executors did not start"
        time.sleep(0.2)
    yield session
    session.stop()


def executors(session):
    """The host of each executor; the driver is listed first."""
    return [info.host() for info in session.sparkContext._jsc.statusTracker().getExecutorInfos()][1:]


@pytest.fixture(scope="session")
def ads(spark):
    from aner_db import spark as module

    return module


@pytest.fixture(scope="session")
def visits_frame(spark, fixtures):
    """240 visits of 60 patients, in three classes."""
    return spark.read.csv(str(fixtures / "visits.csv"), header=True, inferSchema=True).repartition(3).cache()


@pytest.fixture
def setting(spark):
    """Changes a setting of the session for one test."""
    before = {}

    def change(name, value):
        before.setdefault(name, spark.conf.get(name))
        spark.conf.set(name, value)

    yield change
    for name, value in before.items():
        spark.conf.set(name, value)
