"""Keys on two sides that look alike. The rule is that of sql/audits/7_doubts.sql, in Spark's functions."""

from __future__ import annotations

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from aner_db.spark.spelling import is_ascii

_WIDE = "".join(map(chr, [*range(65281, 65375), 160, 8239, 12288])) + "ςµ"
_NARROW = "".join(map(chr, range(33, 127))) + "   \N{GREEK SMALL LETTER SIGMA}μ"


def lookalikes(keys: DataFrame) -> DataFrame:
    """The pairs among distinct keys, each given as `key`, `text` and the bits of its `parts`."""
    bare = keys.withColumn("bare", _bare(F.col("text")))
    is_punctuated = F.col("bare").rlike(r"[.,/\\' ]|^-0")
    path = F.when(is_punctuated, _path(F.col("bare")))
    others = F.array(_number(".", ", '"), _number(",", ". '"), F.col("path"), _composite())
    spelled = bare.withColumn("path", path).select(
        "key",
        "parts",
        F.when(is_punctuated, F.array_append(others, F.col("bare")))
        .otherwise(F.array("bare"))
        .alias("wholes"),
        F.when(F.col("path").contains("/"), _tails(F.col("path"))).alias("tails"),
    )

    def each(spellings: Column, side: str) -> DataFrame:
        found = spelled.select("key", "parts", F.explode(F.array_distinct(spellings)).alias("spelling"))
        plain = F.ltrim(F.col("spelling"), F.lit("+0"))
        return found.select("key", "parts", plain).toDF(f"{side}_key", f"{side}_parts", "spelling")

    # Two tails are never joined: cats/7.png is not like dogs/7.png.
    every = F.coalesce(F.concat("wholes", "tails"), F.col("wholes"))
    pairs = each(F.col("wholes"), "a").join(each(every, "b"), "spelling")
    apart = pairs.where("a_key <> b_key AND bit_count(a_parts | b_parts) > 1")
    return apart.select(F.least("a_key", "b_key"), F.greatest("a_key", "b_key")).toDF("a", "b").distinct()


def _bare(text: Column) -> Column:
    narrowed = F.replace(F.translate(F.lower(text), _WIDE, _NARROW), F.lit("ß"), F.lit("ss"))
    return F.btrim(F.when(is_ascii(text), F.lower(text)).otherwise(narrowed), F.lit(" \t\r\n"))


def _number(mark: str, separators: str) -> Column:
    text = F.col("bare")
    is_number = text.rlike(rf"^(?=.*\d)[+-]?(\d*|0*\d{{1,3}}([{separators}]\d{{3}})+)([{mark}]\d*)?$")
    short = F.regexp_replace(F.translate(text, mark + separators, "."), r"(\.\d*[1-9])0+$|\.0*$", "$1")
    return F.when(is_number, F.regexp_replace(short, "^-0+", "-"))


def _path(text: Column) -> Column:
    slashed = F.replace(text, F.lit("\\"), F.lit("/"))
    return F.regexp_replace(F.regexp_replace(slashed, r"/(\.?/)+", "/"), r"^\./", "")


def _composite() -> Column:
    tight = F.replace(F.col("bare"), F.lit(" "), F.lit(""))
    return F.when(F.col("bare").startswith("("), F.regexp_replace(tight, "([(,])[+0]+([0-9])", "$1$2"))


def _tails(path: Column) -> Column:
    steps, is_absolute = F.split(path, "/"), path.rlike("^(~|[a-z][a-z0-9]*:)?/")
    starts = F.sequence(F.lit(2), F.size(steps))
    tails = F.transform(starts, lambda start: F.array_join(F.slice(steps, start, F.size(steps)), "/"))
    return F.filter(
        tails, lambda tail: (tail != "") & (is_absolute | tail.rlike(r"/|\.[0-9]*[a-z][a-z0-9]*$"))
    )
