"""Spark with delta-spark, as an outside reader and writer."""

import glob
import os
import tempfile

from pyspark.sql import SparkSession
from python_rows import rows_of, serve


def query(sql):
    frame = spark.sql(sql)
    return rows_of(frame.toArrow()) if frame.columns else []


def command(sql):
    """For a statement whose report is of no interest."""
    spark.sql(sql)
    return []


with tempfile.TemporaryDirectory() as temporary:
    os.chdir(temporary)
    settings = {
        "spark.driver.extraClassPath": ":".join(glob.glob(os.environ["DELTA_JARS"] + "/*.jar")),
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.codegen.wholeStage": "false",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    serve(query, command)
    spark.stop()
