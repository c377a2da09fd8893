"""Workload safeguards, checked before memory is taken."""

from __future__ import annotations

from dataclasses import dataclass, fields

from aner_db.errors import InputError, LimitError, quoted


@dataclass(frozen=True)
class Limits:
    """Upper bounds on the size of a job. They are safeguards, not a memory quota."""

    source_rows: int = 200_000_000
    tensor_elements: int = 500_000_000
    scoring_units: int = 2_000_000_000
    source_columns: int = 200_000
    line_bytes: int = 32 * 2**20
    expansion_ratio: int = 200  # of a compressed file, once it has given 64 MiB
    json_depth: int = 64

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, bool) or not hasattr(value, "__index__") or value < 1:
                raise InputError(f"the limit {field.name} must be a positive integer, not {quoted(value)}.")
            object.__setattr__(self, field.name, int(value))

    def require(self, name: str, amount: int, what: str) -> None:
        """Raise LimitError if `amount`, which describes `what`, is past the limit called `name`."""
        limit = getattr(self, name)
        if amount > limit:
            raise LimitError(
                f"{what} is past the limit {name}={limit:,}.",
                found=f"at least {amount:,}.",
                fix=f"if this is intended, load with limits=aner_db.Limits({name}=N), "
                f"or pass --limit {name}=N on the command line.",
            )
