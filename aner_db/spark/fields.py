"""The columns of a frame that keys and labels are read from."""

from __future__ import annotations

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from aner_db.arguments import name_text
from aner_db.errors import InputError, counted, listed, quoted
from aner_db.sources import names, nested

_KINDS: dict[Any, str] = {
    T.IntegralType: "integer",
    (T.StringType, T.CharType, T.VarcharType, T.BinaryType): "text",
    T.BooleanType: "boolean",
    T.FractionalType: "fraction",
    (T.DateType, T.TimestampType, T.TimestampNTZType): "time",
    T.NullType: "null",
}


@dataclass(frozen=True, eq=False)
class Field:
    """A column, or a path into one. `where` names its frame in messages."""

    name: str
    column: Column
    type: T.DataType
    where: str

    @property
    def what(self) -> str:
        return f"column {quoted(self.name)} of {self.where}"

    @property
    def kind(self) -> str | None:
        if isinstance(self.type, T.DecimalType) and self.type.scale == 0:
            return "integer"
        return next((kind for types, kind in _KINDS.items() if isinstance(self.type, types)), None)

    @property
    def exact(self) -> Column:
        """Text as bytes, so that no collation makes two keys one, or picks a spelling by the layout."""
        if self.kind == "text":
            return self.column.cast("binary")
        return self.column.cast("long") if isinstance(self.type, T.IntegralType) else self.column

    @property
    def is_missing(self) -> Column:
        if self.kind == "text":
            return self.column.isNull() | (F.octet_length(self.exact) == 0)
        if isinstance(self.type, T.FloatType | T.DoubleType):
            return self.column.isNull() | F.isnan(self.column)
        return self.column.isNull()


def checked_frame(value: object, what: str) -> DataFrame:
    if not isinstance(value, DataFrame):
        raise InputError(
            f"{what} must be a Spark DataFrame, not {type(value).__module__.partition('.')[0]}'s "
            f"{type(value).__name__}.",
            fix="pass one such as spark.read.parquet(path). Other tables go to aner_db.load.",
        )
    if value.isStreaming:
        raise InputError(f"{what} is a stream, which cannot be counted.", fix="read it with spark.read.")
    return value


def spare_name() -> str:
    """For a column that must clash with none of the user's."""
    return f"aner_db_{uuid.uuid4().hex}"


def field_of(frame: DataFrame, name: str, where: str) -> Field:
    """As in a local load: an exact name wins over a path, and case counts only between two names."""
    types, steps = {column.name: column.dataType for column in frame.schema}, None
    if name not in types:
        steps = next((cut for cut in nested.cuts(name) if cut[0] in types), None)
    head = steps[0] if steps else names.resolve(name, list(types), where, lambda _: None)
    is_case_sensitive = frame.sparkSession.conf.get("spark.sql.caseSensitive") == "true"
    twins = [c for c in frame.columns if c == head or (not is_case_sensitive and c.lower() == head.lower())]
    if len(twins) > 1:
        raise InputError(
            f"{where} has {counted(len(twins), 'column')} that Spark cannot tell apart: {listed(twins)}.",
            fix="drop or rename all but one.",
        )
    field = Field(head, F.col("`" + head.replace("`", "``") + "`"), types[head], where)
    return _inside(field, steps[1]) if steps else field


def _inside(outer: Field, path: str) -> Field:
    def inner(name: str, column: Column, kind: T.DataType) -> Field:
        return Field(f"{outer.name}.{name}", column, kind, outer.where)

    if isinstance(outer.type, T.MapType) and isinstance(outer.type.keyType, T.StringType):
        return inner(path, F.try_element_at(outer.column, F.lit(path)), outer.type.valueType)
    types = {f.name: f.dataType for f in outer.type} if isinstance(outer.type, T.StructType) else {}
    for name, rest in [(path, None), *nested.cuts(path)]:
        if name in types:
            field = inner(name, outer.column.getField(name), types[name])
            return field if rest is None else _inside(field, rest)
    raise InputError(
        f"{outer.what} has no field {quoted(path)}.",
        found=f"the fields {listed(types, 30)}."
        if types
        else f"the type {quoted(outer.type.simpleString())}.",
        fix="name a column, or a path into structs or maps, with the fields spelled exactly.",
    )


def key_fields(frame: DataFrame, columns: Sequence[str], where: str) -> tuple[Field, ...]:
    """The parts of one key. Their types are refused here, before anything is counted."""
    fields = tuple(field_of(frame, name, where) for name in columns)
    if len({field.name for field in fields}) < len(fields):
        raise InputError(f"a column is named twice among the keys: {listed(columns, 20)}.")
    for field in fields:
        if field.kind is None or (len(fields) == 1 and field.kind not in ("integer", "text", "null")):
            fix = "keys are 64-bit integers or text: cast the column to one of these."
            raise wrong_type(field, fix)
    return fields


def label_field(frame: DataFrame, label: object, where: str) -> Field:
    if not isinstance(label, str):
        raise InputError(f"label must be the name of a column, not {quoted(label, 60)}.")
    field = field_of(frame, label, where)
    if field.kind in (None, "time"):
        raise wrong_type(field, "a label is one integer, text or boolean for each row.")
    return field


def wrong_type(field: Field, fix: str) -> InputError:
    is_float = isinstance(field.type, T.FloatType | T.DoubleType)
    held = "floats" if is_float else f"values of type {quoted(field.type.simpleString())}"
    return InputError(f"{field.what} holds {held}.", fix=fix)


def group_fields(frame: DataFrame, groups: Any, where: str) -> dict[str, tuple[Field, ...]]:
    """The parts of each key that `groups=` names, by the key's name."""
    if groups is None:
        return {}
    if isinstance(groups, Mapping) and groups:
        return {
            name_text(name, "the name of a key"): key_fields(frame, _names(columns, "groups"), where)
            for name, columns in groups.items()
        }
    columns = _names(groups, "groups")
    keys = {key[0].name: key for key in (key_fields(frame, [name], where) for name in columns)}
    if len(keys) < len(columns):
        raise InputError(f"a column is named twice among the keys: {listed(columns, 20)}.")
    return keys


def id_fields(frame: DataFrame, id: Any, where: str) -> tuple[Field, ...]:
    if isinstance(id, Mapping) and len(id) == 1:
        [id] = id.values()
    return () if id is None else key_fields(frame, _names(id, "id"), where)


def _names(given: object, what: str) -> Sequence[str]:
    columns = [given] if isinstance(given, str) else given
    if isinstance(columns, list | tuple) and columns and all(isinstance(name, str) for name in columns):
        return columns
    raise InputError(
        f"on Spark, {what} must name columns, unlike {quoted(given, 60)}.",
        fix="add the key with withColumn(), and pass its name. Among groups, a composite needs a name, as in "
        '{"visit": ("site", "number")}.',
    )
