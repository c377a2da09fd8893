"""INT96, the old timestamps of Spark, Hive and Impala.

Arrow reads them as 64 bits of nanoseconds, which wrap around outside the years 1677 to 2262.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from aner_db.sources import arrays

_MOST_MICROSECONDS = 2**63 // 1000 - 1


def has_int96(file: pq.ParquetFile) -> bool:
    schema = file.schema
    return any(schema.column(index).physical_type == "INT96" for index in range(len(schema)))


def survey(fine: pq.ParquetFile, coarse: pq.ParquetFile) -> tuple[bool, bool]:
    """Whether any time wraps around, and whether any has nanoseconds.

    `fine` and `coarse` are one file, read in nanoseconds and in microseconds.
    """
    fields = zip(fine.schema_arrow, coarse.schema_arrow, strict=True)
    names = [field.name for field, other in fields if field.type != other.type]
    wraps = has_nanoseconds = False
    batches = (file.iter_batches(columns=names, use_threads=False) for file in (fine, coarse))
    for one, other in zip(*batches, strict=True):
        for pair in zip(one.columns, other.columns, strict=True):
            for times, same in zip(*map(_times, pair), strict=True):
                if times.type != same.type:
                    nanoseconds, microseconds = arrays.to_numpy(times), arrays.to_numpy(same)
                    wraps |= bool((np.abs(microseconds) > _MOST_MICROSECONDS).any())
                    has_nanoseconds |= bool((nanoseconds != microseconds * 1000).any())
    return wraps, has_nanoseconds


def _times(array: pa.Array) -> Iterator[pa.Array]:
    kind = array.type
    if pa.types.is_timestamp(kind):
        yield array.drop_null()
    elif pa.types.is_struct(kind):
        for field in array.flatten():
            yield from _times(field)
    elif kind.num_fields:
        yield from _times(array.values)
