"""What the files of one folder say of one another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from aner_db.errors import quoted
from aner_db.sharing.contents import Fault, Published, PublishedHistory, PublishedSplit


def cross_check(files: Sequence[Published], faults: list[Fault], notes: list[str]) -> None:
    """Adds a fault where two files disagree, and a note where one refers to a file that is not there."""
    splits = {file.uid: file for file in files if isinstance(file, PublishedSplit)}
    parts = {(uid, slot.name): rows for uid, split in splits.items() for slot, rows in split.parts}
    steps = {(f.uid, use.record.uid) for f in files if isinstance(f, PublishedHistory) for use in f.uses}
    histories = {file.uid: file for file in files if isinstance(file, PublishedHistory)}

    def fail(file: Published, detail: str) -> None:
        faults.append(Fault("files", file.name, f"{file.title}: {detail}"))

    def note(text: str) -> None:
        notes.extend([] if text in notes else [text])

    for split in splits.values():
        if any(uid not in splits for uid, _ in split.enclosures):
            note(f"{split.title} lies inside a split that is not published here.")
        for uid, name in split.enclosures:
            if uid in splits and (uid, name) not in parts:
                fail(split, f"it lies inside {quoted(splits[uid].name)}, which has no {quoted(name)}")
    for history in histories.values():
        for step, (use, view, part) in enumerate(history.uses, start=1):
            if part and part.split_uid not in splits:
                note(f"{history.title} used a part of a split that is not published here.")
            elif part and (part not in parts or parts[part].fingerprint != view.keyed.row_set.fingerprint):
                fail(
                    history, f"step {step} has other rows than {part.part} of {splits[part.split_uid].title}"
                )
            if use.inherited_from and use.inherited_from_uid not in histories:
                note(
                    f"{history.title} inherits from {quoted(use.inherited_from)}, which is not published "
                    "here."
                )
            elif use.inherited_from and (use.inherited_from_uid, use.uid) not in steps:
                fail(
                    histories[use.inherited_from_uid or ""],
                    f"it lacks step {step} of its heir, {history.title}",
                )


def in_order(files: Sequence[Published], faults: list[Fault]) -> Iterator[PublishedSplit]:
    """The splits, each after those that it extends or lies inside. One without such a place is a fault."""
    splits = [file for file in files if isinstance(file, PublishedSplit)]
    by_uid, graph = {split.uid: split for split in splits}, TopologicalSorter[PublishedSplit]()
    for split in splits:
        needed = [uid for uid, _ in split.enclosures] + (
            [split.header.extends.uid] if split.header.extends else []
        )
        graph.add(split, *(by_uid[uid] for uid in needed if uid in by_uid))
    try:
        ordered = list(graph.static_order())
    except CycleError as error:
        culprit = error.args[1][0]
        faults.append(Fault("files", culprit.name, f"{culprit.title}: it extends or lies inside itself"))
        return
    for split in ordered:
        if split.header.extends and split.header.extends.uid not in by_uid:
            faults.append(
                Fault("files", split.name, f"{split.title}: the split that it extends is not published here")
            )
        else:
            yield split
