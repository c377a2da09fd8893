"""Watch: checks a trainer's data against the declared views, and keeps their history."""

from __future__ import annotations

import base64
import binascii
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from aner_db.data.documents import documents_of
from aner_db.data.view import View
from aner_db.errors import InputError, LeakageError, RoleError, collecting_doubts, doubt, quoted, warn
from aner_db.facade import unwrap
from aner_db.history.history import History, Rows, Use, record
from aner_db.history.history_bytes import decode_history
from aner_db.history.recorder import Intent
from aner_db.sources.readers.hugging_face import is_dataset
from aner_db.trainers import weights
from aner_db.trainers.processes import is_first, on_each, on_first
from aner_db.trainers.tracing import Trace

CHECKPOINT_KEY = "aner_db.HistoryCallback"

_PURPOSES = {"train": "fit", "validation": "selection", "test": "test"}


class Match(NamedTuple):
    """The declared view that some data stands for."""

    part: str
    fingerprint: str
    unknown: tuple[str, ...]
    is_partial: bool


def _declared(rows: Rows, part: str) -> View:
    if is_dataset(rows):  # whose class is called Dataset too
        raise InputError(
            f"{part} must be a view, not a Hugging Face dataset.",
            fix=f"give the callback parts.{part}(), and the trainer the dataset that was made from it.",
        )
    return documents_of(rows, part)


class Watch:
    """`part` is "train", "validation" or "test". In a run of several processes, all must make each call."""

    def __init__(self, history: History, **declared: Rows | None) -> None:
        if not isinstance(history, History):
            raise InputError(
                f"HistoryCallback takes a History, not {type(history).__name__}.",
                fix="pass db.history(name).",
            )
        self.history = history
        self.views = {part: _declared(rows, part) for part, rows in declared.items() if rows is not None}
        if not self.views:
            raise InputError("HistoryCallback was given no view.", fix="pass train=, validation= or test=.")
        self._open: dict[str, set[Match]] = {}  # what the running use of each part was recorded for
        self._uses: dict[str, Use] = {}  # in the first process only
        self._lacks_past = self._has_inherited = False

    def check(self, parts: Sequence[str], data: object, what: str) -> list[Match]:
        """Refuse `data` unless it is, or may be, one of these parts. Gives each process's match."""
        matches = on_each(lambda: self._match(parts, data, what))
        if len({match[:2] for match in matches}) > 1:
            raise LeakageError(
                f"the processes disagree on the view of {what}, and only the first one's is recorded.",
                fix="give every process the same, whole views.",
            )
        return matches

    def begin(self, parts: Sequence[str], data: object, what: str, model: Any = None) -> str:
        """Check `data` and record its use by `model`, unless that is running. Gives its part."""
        matches = set(self.check(parts, data, what))
        [part] = {match.part for match in matches}
        if not matches <= self._open.get(part, set()):
            on_first(lambda: self._record_for(model, part, matches, what))
            self._open[part] = matches
        return part

    def parts_in(self, parts: Sequence[str], data: object) -> list[str]:
        """Those of these parts whose rows `data` is known to hold, and no others, in every process."""

        def find() -> set[str]:
            traces = {part: Trace(data, self.views[part]) for part in parts if part in self.views}
            return {part for part, trace in traces.items() if not (trace.foreign or trace.unknown)}

        found = on_each(find)
        return [part for part in parts if all(part in own for own in found)]

    def log(self, part: str, metrics: Mapping[str, Any]) -> None:
        on_first(lambda: self._uses[part].log(metrics) if metrics else None)

    def remember(self, model: Any, *, is_last: bool = False) -> None:
        """Note the weights of a model in training, as they may be saved or used under another history."""
        if is_first():
            (weights.finish if is_last else weights.remember)(model)

    def end(self) -> None:
        """The next work is a use of its own."""
        self._open = {}

    def saved(self) -> str:
        """The history as text, which JSON holds and `torch.load` reads with `weights_only`."""
        return base64.b64encode(self.history.to_bytes()).decode()

    def restore(self, read: Callable[[], object]) -> None:
        """Take in the history of the weights' checkpoint. `read` gives its text, or None if it has none."""
        on_first(lambda: self._take_in(read()))

    def _take_in(self, saved: Any) -> None:
        self._lacks_past = saved is None and not self._has_fit()
        if saved is not None:
            try:
                data = base64.b64decode(saved, validate=True)
            except (binascii.Error, TypeError, ValueError) as error:
                raise InputError("the history in this checkpoint is damaged.", found=f"{error}.") from error
            unwrap(self.history).take_in(decode_history(data))

    def _match(self, parts: Sequence[str], data: object, what: str) -> Match:
        if "validation" in self.views and self.views["validation"].role() == "test":
            raise RoleError(  # now, not after the first epoch
                "test rows cannot be used for validation.",
                fix="split off a validation part, and pass the test part as test=.",
            )
        traces = {part: Trace(data, self.views[part]) for part in parts if part in self.views}
        names = " or ".join(f"{part}=" for part in traces or parts)
        if not traces:
            raise InputError(
                f"HistoryCallback has no view for {what}, so it could not be recorded.",
                fix=f"pass it {names}.",
            )
        # Of the views that it could be: a sure one, then one of its size, then the furthest held out.
        possible = [part for part in reversed(traces) if not traces[part].foreign]
        possible.sort(
            key=lambda part: (bool(traces[part].unknown), traces[part].items != len(self.views[part]))
        )
        if not possible:
            raise LeakageError(
                f"{what} is not the view that HistoryCallback was given as {names}.",
                found=" ".join(f"beside {part}=, {trace.foreign[0]}" for part, trace in traces.items()),
                fix="make the trainer's data from the same views as the callback.",
            )
        trace = traces[possible[0]]
        fingerprint = trace.view.keyed_set().fingerprint
        return Match(possible[0], fingerprint, tuple(dict.fromkeys(trace.unknown)), trace.is_partial)

    def _record_for(self, model: Any, part: str, matches: set[Match], what: str) -> None:
        if model is None:
            self._record(part, matches, what)
            return
        present = weights.read(model)
        self._inherit(present)
        try:
            self._record(part, matches, what)
        except LeakageError as error:
            if self._has_inherited:
                error.add_note(
                    "The weights were trained earlier in this process, so their history was inherited. "
                    "Make a new model for each fold."
                )
            raise
        if part == "train":
            weights.start(model, present, weights.Past(self._uses[part].uid, self.saved()))
        elif "train" in self._open:
            weights.update(model, self.saved())

    def _inherit(self, present: weights.Digests) -> None:
        """Take in the histories that these weights were trained under in this process."""
        # The history is read only if this callback's own fit does not explain the weights.
        if weights.histories_of(present, {use.uid for use in self._uses.values()}):
            for saved in weights.histories_of(present, {use.uid for use in unwrap(self.history).read().uses}):
                self._take_in(saved)
                self._has_inherited = True

    def _record(self, part: str, matches: set[Match], what: str) -> None:
        seen, name = self.views[part].seen(), quoted(self.history.name)
        with collecting_doubts() as doubts:
            if unknown := sorted({kind for match in matches for kind in match.unknown}):
                doubt(
                    "shared_rows",
                    f"HistoryCallback cannot tell whether {what} is the view given as {part}=.",
                    found=f"it is read from {' and '.join(unknown)}.",
                    fix="serve the rows with TorchDataset(view, load=...), or as windows.",
                )
            elif any(match.is_partial for match in matches):
                doubt(
                    None,
                    f"{what} is only some of the view given as {part}=, which is recorded whole.",
                    fix="make both from view.select(...).",
                )
            if self._lacks_past:
                doubt(
                    "shared_rows",
                    f"the checkpoint holds no history, so {name} does not know what its weights have seen.",
                    fix="use the history that they were trained under, or record_fit() their rows first.",
                )
            elif part == "test" and "train" in self.views and not self._has_fit():
                warn(
                    f"{name} holds no fit, so this test is compared with nothing.",
                    fix="if the weights come from a checkpoint, first call the callback's "
                    "restore(checkpoint).",
                )
        intent = Intent(_PURPOSES[part], seen).with_doubts(doubts)
        [self._uses[part]] = record(self.history, [intent])
        self._lacks_past = False

    def _has_fit(self) -> bool:
        return "fit" in self.history.uses()["purpose"].to_pylist()
