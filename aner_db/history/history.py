"""History: what one line of weights has seen."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from aner_db.arguments import name_text
from aner_db.audits import notebook
from aner_db.audits.result import Audit
from aner_db.audits.stored import audit_history
from aner_db.data.documents import DocumentItems, documents_of
from aner_db.data.standardizer import Scaling, Standardizer
from aner_db.data.view import View
from aner_db.errors import InputError, printable, quoted
from aner_db.facade import Facade, inner_of, unwrap
from aner_db.history.history_bytes import encode_history
from aner_db.history.recorder import Intent, Recorder, checked_rerun_key
from aner_db.history.searching import searched
from aner_db.records.uses import SeenRows
from aner_db.splits.stored import StoredSplit, folds_of
from aner_db.store import histories

Rows = Facade[View] | Facade[DocumentItems]  # a Dataset, Examples or Windows


@dataclass(frozen=True)
class Use:
    """One recorded use. Two are equal if they are the same use."""

    uid: str
    step: int
    purpose: str
    rows: int
    fingerprint: str
    history: History = field(compare=False, repr=False)

    def log(self, metrics: Mapping[str, Any]) -> None:
        """Store named JSON values with this use. The latest value of a name is shown, and all are kept."""
        if not isinstance(metrics, Mapping):
            raise InputError(f"metrics must be a dict of names and values, not {type(metrics).__name__}.")
        values = {
            name_text(name, "the name of a metric"): _as_json(name, value) for name, value in metrics.items()
        }
        recorder = unwrap(self.history)
        histories.log(recorder.database, recorder.identity, self.uid, values, self.purpose)


class History(Facade[Recorder]):
    """An append-only record that refuses any use that would leak. Get one from `db.history(name)`."""

    @property
    def name(self) -> str:
        """The name that it is stored under."""
        return self._inner.identity.name

    @property
    def uid(self) -> str | None:
        """The random ID that this history keeps in checkpoints and other registries."""
        return self._inner.identity.uid

    def record_fit(self, view: Rows, *, key: str | None = None) -> Use:
        """Call before training on these rows."""
        return self._record_one("fit", _seen(view), key)

    def record_preprocessing(
        self, view_or_standardizer: Rows | Standardizer, *, key: str | None = None
    ) -> Use:
        """Call for the rows that a scaler, tokenizer, imputer or the like learns from."""
        scaling = inner_of(view_or_standardizer, Scaling)
        return self._record_one(
            "preprocessing", scaling.seen if scaling else _seen(view_or_standardizer), key
        )

    def record_selection(self, view: Rows, *, key: str | None = None) -> Use:
        """Call before choosing anything by a score on these rows."""
        return self._record_one("selection", _seen(view), key)

    def record_cv(self, folds: Facade[StoredSplit], *, key: str | None = None) -> Use:
        """Call before cross-validating to choose this model's settings."""
        return self._record_one("cv", folds_of(folds, "record_cv").seen(), key)

    def record_test(self, view: Rows, *, key: str | None = None, duplicates: Any = False) -> Use:
        """Call before scoring on these rows for a result to report.

        With `duplicates`, a Similar or a list of columns, a row that is like one that was fitted or selected
        on is refused too.
        """
        return self._record_one("test", searched(self._inner, _rows_of(view), duplicates), key)

    def reserve(self, test_view: Rows, *, key: str | None = None) -> Use:
        """Guard these rows from now on, so that a leak is refused at once, not at the final test."""
        return self._record_one("reserve", _seen(test_view), key)

    def release(self, test_view: Rows, *, key: str | None = None) -> Use:
        """Let rows that were tested or reserved be fitted on from now on. They can never be tested again."""
        return self._record_one("release", _seen(test_view), key)

    def uses(self) -> pa.Table:
        """The lines of the view `history_uses` for this history."""
        return histories.uses_of(self._inner.database, self._inner.identity)

    def audit(self) -> Audit:
        """Check the stored uses again, in SQL."""
        return audit_history(self._inner.database, self._inner.identity)

    def retire(self, reason: str) -> None:
        """Free the name. The history stays, its uses still count, and this object still records in it."""
        self._inner.retire(reason)

    def to_bytes(self) -> bytes:
        """The whole history, with its rows and keys, for another framework's checkpoint."""
        return encode_history(self._inner.read())

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, History)
            and self.uid == other.uid
            and self._inner.database.same_as(unwrap(other).database)
        )

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"<History {printable(self.name)} in {self._inner.database.describe()}>"

    def _repr_html_(self) -> str:
        return notebook.of_history(self._inner.database, self._inner.identity)

    def _record_one(self, purpose: str, seen: SeenRows, key: str | None) -> Use:
        return record(self, [Intent(purpose, seen, checked_rerun_key(key))])[0]


def record(history: History, intents: Sequence[Intent]) -> list[Use]:
    """Record all of these in one transaction, or none."""
    return [
        Use(uid, step, purpose, seen.rows.row_set.row_count, seen.rows.row_set.fingerprint, history)
        for (uid, step), (purpose, seen, _) in zip(unwrap(history).append(intents), intents, strict=True)
    ]


def _seen(given: object) -> SeenRows:
    return _rows_of(given).seen()


def _rows_of(given: object) -> View:
    return documents_of(given, "what a history records")


def _as_json(name: str, value: Any) -> str:
    def plain(other: Any) -> Any:
        if hasattr(other, "tolist"):  # NumPy and PyTorch values
            return other.tolist()
        raise TypeError(f"it holds a {type(other).__name__}")

    try:
        return json.dumps(value, default=plain, ensure_ascii=False).encode().decode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"the metric {quoted(name)} cannot be stored as JSON.", found=f"{error}.") from error
