"""Buckets of a key's SHA-256. What is computed here is promised never to change."""

from __future__ import annotations

import re
import string
from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from aner_db.errors import InputError
from aner_db.spark.fields import Field
from aner_db.spark.spelling import is_ascii, spelled
from aner_db.spark.transfer import Joined

DEFAULT_BUCKETS = 4096
_DIGITS = 15  # of the digest, in hex, that decide a bucket

_COLUMN = r"[\w.]+|`(?:[^`]|``)*`"
_NAME = re.compile(rf"sha256\((?:(integer|text) )?((?:{_COLUMN})(?:, (?:{_COLUMN}))*)\) % ([1-9][0-9]*)")


class Buckets(NamedTuple):
    """All that decides a key's bucket. It is kept as the name of the key, which goes wherever the key goes.

    The SQL macro `is_bucketed` knows such a name, and compares its key with no other.
    """

    columns: tuple[str, ...]
    kind: str | None  # a composite has none
    size: int

    @classmethod
    def of_fields(cls, fields: Sequence[Field], size: int) -> Buckets:
        return cls(tuple(field.name for field in fields), fields[0].kind if len(fields) == 1 else None, size)

    @classmethod
    def of_name(cls, name: str) -> Buckets | None:
        if not (match := _NAME.fullmatch(name)):
            return None
        columns = re.findall(_COLUMN, match[2])
        bare = (column[1:-1].replace("``", "`") if column[0] == "`" else column for column in columns)
        return cls(tuple(bare), match[1], int(match[3]))

    @property
    def name(self) -> str:
        """Such as `sha256(text patient) % 4096`."""
        columns = (
            c if re.fullmatch(r"[\w.]+", c) else "`" + c.replace("`", "``") + "`" for c in self.columns
        )
        return f"sha256({self.kind + ' ' if self.kind else ''}{', '.join(columns)}) % {self.size}"

    def of_rows(self, frame: DataFrame, fields: Sequence[Field]) -> Joined:
        """The bucket of each row, or null where its key is missing."""
        if self.kind and fields[0].kind not in (self.kind, "null"):
            raise other_type(fields[0], self.kind)
        key = spelled(frame, fields, "shared_groups", None if self.kind == "integer" else _folded)
        # Only the last digits bear on a power of two, and bytes are cut faster than text.
        count = next((n for n in range(1, _DIGITS) if 16**n % self.size == 0), _DIGITS)
        digest = F.sha2(key.column.cast("binary"), 256).cast("binary")
        digits = F.substring(digest, _DIGITS + 1 - count, count).cast("string")
        return key._replace(column=F.conv(digits, 16, 10).cast("long") % self.size)


def other_type(field: Field, expected: str) -> InputError:
    return InputError(
        f"{field.what} holds keys of another type than the split's.",
        found=f'{field.kind} here, and {expected} there; 7 and "7" are different keys.',
        fix="cast the column to the type that it had when it was loaded, and spell the keys as they were.",
    )


def _folded(text: Column) -> Column:
    """No audit can see keys that look alike inside buckets, so the usual kinds get one bucket.

    Only ASCII letters are folded: the case of others depends on the version and settings of Spark.
    """
    slowly = F.translate(text, string.ascii_uppercase, string.ascii_lowercase)
    lowered = F.when(is_ascii(text), F.lower(text)).otherwise(slowly)
    return F.ltrim(F.btrim(lowered, F.lit(" \t\r\n")), F.lit("+0"))
