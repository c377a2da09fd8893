"""Random small tables, each with the arguments to load it and the oracle's account of the result."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone
from fractions import Fraction
from itertools import combinations

from oracle.rules import Clock, Months, Rows

KEYS = {"patient": "patient", "device": "device", "visit": ("site", "number")}
KEY_SETS = [names for count in (2, 1, 3, 0) for names in combinations(KEYS, count)]
FAMILIES = {"date": "plain", "local": "plain", "utc": "zoned", "integer": "number", "decimal": "number"}
KINDS_OF_TIME = [*FAMILIES, None, "utc"]  # seven, so that seeds pair each with each set of keys

_FIRST_DAY = datetime(2023, 12, 24)
# Few days, so that times tie and gaps end on a row; many of them at the ends of months.
_DAYS = [0, 3, 7, 8, 14, 21, 35, 36, 37, 38, 39, 45, 52, 66, 67, 68, 69, 75, 96, 97, 98, 99, 105, 128, 129]


@dataclass(frozen=True)
class Style:
    """How a table is loaded. Those of one run are much alike, so that most views compare."""

    keys: tuple  # pairs of a name and its column or columns
    kind: str | None
    has_end: bool
    id: object = "id"
    namespace: str | None = None
    time_column: str = "at"


def style_for(seed, random):
    names = KEY_SETS[seed % len(KEY_SETS)]
    kind = KINDS_OF_TIME[seed % len(KINDS_OF_TIME)]
    return Style(tuple((name, KEYS[name]) for name in names), kind, random.random() < 0.5)


def variations(style, random):
    """Styles that each differ from this in a thing or two."""
    names = random.choice(KEY_SETS)
    first, rest = style.keys[:1], style.keys[1:]
    changes = [
        {"keys": tuple((name, KEYS[name]) for name in names)},
        {"keys": rest},
        {"keys": (*(("subject", column) for _, column in first), *rest)},
        {"keys": (*((name, "site") for name, _ in first), *rest)},
        {"kind": None},
        {"kind": random.choice(list(FAMILIES))},
        {"kind": {"date": "local", "local": "date", "integer": "decimal"}.get(style.kind, "integer")},
        {"has_end": not style.has_end, "time_column": "when"},
        {"id": None},
        {"keys": (), "kind": None},
        {"namespace": "abroad"},
        {"namespace": "abroad", "keys": rest, "id": None},
    ]
    return [replace(style, **change) for change in changes]


def population(random, size=48):
    """The records that the tables of one run draw on. A patient's records are near in time, as a rule."""
    records, missing = [], random.choice([0, 0.15, 0.15])
    for number in range(size):
        patient = number // 3 if random.random() < 0.93 else random.randrange(size // 3)
        day = min(max(number * len(_DAYS) // size + random.randint(-2, 2), 0), len(_DAYS) - 1)
        keys = {
            "patient": f"p{patient}",
            "device": 100
            + (number // 2 if number % 6 < 4 else number // 6 + 50 + random.choice([0, 0, 0, 1])),
            "number": number // 6 if random.random() < 0.95 else random.randrange(size // 6),
        }
        era = ("train", "train", "validation", "test")[day * 4 // len(_DAYS)]
        records.append(
            {
                "id": f"r{number}",
                **{name: None if random.random() < missing else key for name, key in keys.items()},
                "site": random.choice("xyz"),
                "era": era,
                "arm": ("train", "test", "train", "validation")[number // 6 % 4],
                "day": _DAYS[day],
                "half": random.random() < 0.3,
                "wait": random.choice([0, 0, 0, 1, 7]),
            }
        )
    return records


def table_of(name, records, style, random):
    """Columns for `load`, and the oracle's clock for them."""
    plain = ("id", "patient", "device", "number", "site", "era", "arm")
    table = {column: [record[column] for record in records] for column in plain}
    table["origin"] = [name] * len(records)
    if style.kind is None:
        return table, None
    start = {row: _time(style.kind, r["day"], r["half"]) for row, r in enumerate(records)}
    end = {row: _time(style.kind, r["day"] + r["wait"], r["half"]) for row, r in enumerate(records)}
    as_text = random.random() < 0.5
    for column, times in (("at", start), ("when", start), ("until", end)):
        table[column] = [_cell(style.kind, time, as_text, random) for time in times.values()]
    tick = {"integer": 1, "decimal": Fraction(1, 10**6)}.get(style.kind, timedelta(microseconds=1))
    return table, Clock("at", FAMILIES[style.kind], start, end, tick)


def _time(kind, day, half):
    if FAMILIES[kind] == "number":
        return Fraction(day) + (Fraction(1, 2) if half and kind == "decimal" else 0)
    return _FIRST_DAY + timedelta(days=day, hours=12 if half and kind != "date" else 0)


def _cell(kind, time, as_text, random):
    if FAMILIES[kind] == "number":
        return int(time) if kind == "integer" else float(time)
    if kind == "utc":
        zone = timezone(timedelta(hours=random.choice([-8, 0, 5.5]))) if as_text else UTC
        time = time.replace(tzinfo=UTC).astimezone(zone)
    time = time.date() if kind == "date" else time
    return time.isoformat() if as_text else time


def loading(name, table, clock, style, role, may_share):
    """The arguments of `load`, and the view that it should give."""
    count = len(table["id"])
    arguments = {"role": role, "namespace": style.namespace, "id": style.id, "may_share": may_share}
    keys = {key: values_of(table, columns) for key, columns in style.keys}
    if keys:
        named_as_columns = all(key == columns for key, columns in style.keys)
        arguments["groups"] = list(keys) if named_as_columns else dict(style.keys)
        if any(len(values) < count for values in keys.values()):
            arguments["missing_groups"] = "alone"
    if clock and style.kind:
        arguments.update(time=style.time_column, time_end="until" if style.has_end else None)
        clock = clock._replace(column=style.time_column, end=clock.end if style.has_end else clock.start)
    ids, shared = style.id and values_of(table, style.id), frozenset(may_share)
    clock = clock if style.kind else None
    return arguments, Rows(name, tuple(range(count)), role, style.namespace, ids, keys, clock, shared, shared)


def values_of(table, columns):
    if isinstance(columns, str):
        return {row: value for row, value in enumerate(table[columns]) if value is not None}
    cells = zip(*(table[column] for column in columns), strict=True)
    return {row: values for row, values in enumerate(cells) if None not in values}


def duration(clock, random, days):
    """One of about these numbers of days, as aner_db takes it and as the oracle does."""
    count = random.choice(days)
    if clock.family == "number":
        return count, Fraction(count)
    if count == 30:
        return "1mo", Months(1)
    spellings = [timedelta(days=count), f"{count * 24:g}h", f"{count}d" if count % 7 else f"{count // 7}w"]
    return random.choice(spellings), timedelta(days=count)


def cut(clock, time, random):
    """A time as aner_db takes it."""
    if clock.family == "number":
        return int(time) if time.denominator == 1 else float(time)
    if clock.family == "zoned" and random.random() < 0.5:
        time = time.replace(tzinfo=UTC)
    return random.choice([time, time.isoformat()])
