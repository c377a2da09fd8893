"""INT96, the old timestamps of Spark, Hive and Impala.

Arrow reads them as 64 bits of nanoseconds, which wrap around outside the years 1677 to 2262.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from aner_db.sources import arrays

_MOST_MICROSECONDS = 2**63 // 1000 - 1


def has_int96(file: pq.ParquetFile) -> bool:
    schema = file.schema
    return any(schema.column(index).physical_type == "INT96" for index in range(len(schema)))


class Survey(NamedTuple):
    wraps: bool  # some time is right only in microseconds
    has_nanoseconds: bool
    counts_backwards: bool  # some time is right only in nanoseconds


def survey(fine: pq.ParquetFile, coarse: pq.ParquetFile) -> Survey:
    """`fine` and `coarse` are one file, read in nanoseconds and in microseconds.

    Older versions of PyArrow wrote a time before 1970 with a negative time of day. In microseconds, that
    reads as one wrap later, between 2262 and 2554, and seems to have nanoseconds.
    """
    fields = zip(fine.schema_arrow, coarse.schema_arrow, strict=True)
    names = [field.name for field, other in fields if field.type != other.type]
    wraps_once = wraps_more = has_nanoseconds = counts_backwards = False
    batches = (file.iter_batches(columns=names, use_threads=False) for file in (fine, coarse))
    for one, other in zip(*batches, strict=True):
        for pair in zip(one.columns, other.columns, strict=True):
            for times, same in zip(*map(_times, pair), strict=True):
                if times.type != same.type:
                    nanoseconds, microseconds = arrays.to_numpy(times), arrays.to_numpy(same)
                    is_far = np.abs(microseconds) > _MOST_MICROSECONDS
                    is_fine = nanoseconds != microseconds * 1000
                    is_near = is_far & (microseconds > 0) & (microseconds <= 2**64 // 1000)
                    wraps_once |= bool(is_near.any())
                    wraps_more |= bool((is_far & ~is_near).any())
                    has_nanoseconds |= bool(is_fine.any())
                    counts_backwards |= bool((is_near & is_fine).any())
    return Survey(wraps_more or (wraps_once and not counts_backwards), has_nanoseconds, counts_backwards)


def _times(array: pa.Array) -> Iterator[pa.Array]:
    kind = array.type
    if pa.types.is_timestamp(kind):
        yield array.drop_null()
    elif pa.types.is_struct(kind):
        for field in array.flatten():
            yield from _times(field)
    elif kind.num_fields:
        yield from _times(array.values)
