"""History: what one line of weights has seen."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pyarrow as pa

from aner_db.arguments import name_text
from aner_db.errors import InputError, printable, quoted
from aner_db.store import histories
from aner_db.store.database import Database
from aner_db.store.histories import Identity
from aner_db.store.records import HistoryRecord, SeenRows, UseRecord
from aner_db.store.schema import now
from aner_db.views.audit import Audit
from aner_db.views.auditing import audit_history
from aner_db.views.dataset import Dataset, require_view
from aner_db.views.examples import Examples
from aner_db.views.splits import Folds
from aner_db.views.standardizer import Standardizer


class Intent(NamedTuple):
    """A use that is about to be recorded."""

    purpose: str
    seen: SeenRows
    key: str | None = None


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
        histories.log(self.history._database, self.history._identity, self.uid, values)


class History:
    """An append-only record that refuses any use that would leak. Get one from `db.history(name)`."""

    def __init__(self, database: Database, identity: Identity) -> None:
        self._database = database
        self._identity = identity

    @property
    def name(self) -> str:
        return self._identity.name

    @property
    def uid(self) -> str | None:
        """The random ID that this history keeps in checkpoints and other registries."""
        return self._identity.uid

    def record_fit(self, view: Dataset | Examples, *, key: str | None = None) -> Use:
        """Call before training on these rows."""
        return self._record_one("fit", seen_rows(view), key)

    def record_preprocessing(
        self, view_or_standardizer: Dataset | Examples | Standardizer, *, key: str | None = None
    ) -> Use:
        """Call for the rows that a scaler, tokenizer, imputer or the like learns from."""
        given = view_or_standardizer
        return self._record_one(
            "preprocessing", given._seen() if isinstance(given, Standardizer) else seen_rows(given), key
        )

    def record_selection(self, view: Dataset | Examples, *, key: str | None = None) -> Use:
        """Call before choosing anything by a score on these rows."""
        return self._record_one("selection", seen_rows(view), key)

    def record_cv(self, folds: Folds, *, key: str | None = None) -> Use:
        """Call before cross-validating to choose this model's settings."""
        if not isinstance(folds, Folds):
            raise InputError(f"record_cv takes the Folds from kfold(), not {type(folds).__name__}.")
        return self._record_one("cv", replace(folds.view()._seen(), view_name=folds.name), key)

    def record_test(self, view: Dataset | Examples, *, key: str | None = None) -> Use:
        """Call before scoring on these rows for a result to report."""
        return self._record_one("test", seen_rows(view), key)

    def reserve(self, test_view: Dataset | Examples, *, key: str | None = None) -> Use:
        """Guard these rows from now on, so that a leak is refused at once, not at the final test."""
        return self._record_one("reserve", seen_rows(test_view), key)

    def uses(self) -> pa.Table:
        """The lines of the view `history_uses` for this history."""
        with self._database.reading() as session:
            histories.history_id(session, self._identity)
            return session.table("history_uses", name=self.name)

    def audit(self) -> Audit:
        """Check the stored uses again, in SQL."""
        return audit_history(self._database, self.name)

    def to_bytes(self) -> bytes:
        """The whole history, with its rows and keys, for another framework's checkpoint."""
        from aner_db.training.history_bytes import encode_history

        return encode_history(self._read())

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, History) and self.uid == other.uid and self._database.same_as(other._database)
        )

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"<History {printable(self.name)} in {self._database.describe()}>"

    # The rest is for aner_db's own modules.

    @classmethod
    def _pending(cls, database: Database, name: str | None) -> History:
        """A history that is opened or created in the transaction of its first uses.

        None means a fresh one.
        """
        if name is None:
            return cls(database, Identity(f"history-{histories.new_uid()[:12]}"))
        name = name_text(name, "the name of a history")
        database.require_home_process()  # or the name would quietly mean a second history
        return cls(database, Identity(name))

    @classmethod
    def _open(cls, database: Database, name: str, parents: Sequence[History]) -> History:
        history = cls._pending(database, name)
        inherited = [
            replace(use, key=None, inherited_from=use.inherited_from or parent.name)
            for parent in parents
            for use in parent._read().uses
        ]
        if database.read_only and not parents:
            with database.reading() as session:
                return cls(database, histories.find(session, history.name))
        history._identity, _ = histories.append(database, history._identity, inherited)
        return history

    @classmethod
    def _restore(cls, database: Database, record: HistoryRecord) -> History:
        identity = Identity(record.name, record.uid)
        if not (database.read_only and histories.holds(database, record)):
            histories.append(database, identity, record.uses, restoring=True)
        return cls(database, identity)

    def _read(self) -> HistoryRecord:
        with self._database.reading() as session:
            return histories.read(session, self._identity)

    def _record_one(self, purpose: str, seen: SeenRows, key: str | None) -> Use:
        return self._record(
            [Intent(purpose, seen, None if key is None else name_text(key, "the key of a use"))]
        )[0]

    def _record(self, intents: Sequence[Intent]) -> list[Use]:
        """Record all of these in one transaction, or none."""
        records = [
            UseRecord(histories.new_uid(), purpose, seen, now(), key) for purpose, seen, key in intents
        ]
        self._identity, stored = histories.append(self._database, self._identity, records)
        return [
            Use(uid, step, purpose, seen.rows.selection.row_count, seen.rows.selection.fingerprint, self)
            for (uid, step), (purpose, seen, _) in zip(stored, intents, strict=True)
        ]


def seen_rows(view: Dataset | Examples) -> SeenRows:
    return (view if isinstance(view, Examples) else require_view(view, "what a history records"))._seen()


def _as_json(name: str, value: Any) -> str:
    def plain(other: Any) -> Any:
        if hasattr(other, "tolist"):  # NumPy and PyTorch values
            return other.tolist()
        raise TypeError(f"it holds a {type(other).__name__}")

    try:
        return json.dumps(value, default=plain, ensure_ascii=False).encode().decode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"the metric {quoted(name)} cannot be stored as JSON.", found=f"{error}.") from error
