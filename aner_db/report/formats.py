"""Values as the report spells them. All give plain text, which the templates escape."""

from __future__ import annotations

import json
import math
import re
from datetime import datetime
from typing import Any

from aner_db.errors import printable

_MOST_METRICS = 12
_MOST_ITEMS = 6


def text(value: object, limit: int = 200) -> str:
    """A user's text, with control characters spelled out so that they cannot reorder the page."""
    whole = str(value)
    return printable(whole[:limit]) + "…" * (len(whole) > limit)


def number(value: int | None) -> str:
    return "n/a" if value is None else f"{value:,}"


def percent(share: float | None) -> str:
    if share is None:
        return "n/a"
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def moment(value: datetime) -> str:
    return f"{value:%Y-%m-%d %H:%M}"


def file_name(path: str) -> str:
    """Without its folders, which would tell readers about the author's machine."""
    return re.split(r"[/\\]", path)[-1]


def metrics(stored: str | None) -> list[tuple[str, str]]:
    """The names and values of a use's metrics."""
    try:
        values = json.loads(stored or "{}")
        pairs = [(text(name, 80), text(_metric(value), 120)) for name, value in values.items()]
    except (ValueError, RecursionError):
        return [("unreadable", text(stored, 120))]
    left_out = len(pairs) - _MOST_METRICS
    return pairs if left_out <= 0 else [*pairs[:_MOST_METRICS], ("left out", f"{left_out:,} more")]


def _metric(value: Any) -> str:
    if isinstance(value, float) and math.isfinite(value):
        return f"{value:.4g}" if abs(value) < 1 else f"{value:.6g}"
    if isinstance(value, list):
        if len(value) <= _MOST_ITEMS:
            return f"[{', '.join(map(_metric, value))}]"
        return f"[{_metric(value[0])}, …, {_metric(value[-1])}] ({len(value):,} values)"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_metric(inner)}" for name, inner in value.items()) + "}"
    return value if isinstance(value, str) else json.dumps(value)
