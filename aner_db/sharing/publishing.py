"""Writes the splits and histories of a registry to a folder, and never takes away what is there."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from aner_db.errors import InputError, RegistryError, listed, quoted
from aner_db.limits import Limits
from aner_db.records.uses import HistoryRecord, UseRecord
from aner_db.sharing import public
from aner_db.sharing.contents import PublishedHistory, PublishedSplit, one_line
from aner_db.sharing.folder import FolderReader, file_name, file_names
from aner_db.sharing.reading import NewerFormatError
from aner_db.sharing.writing import Documents, as_text
from aner_db.store import merging
from aner_db.store.database import Database
from aner_db.store.merging import Holdings, SplitRecord
from aner_db.store.remarks import Remark
from aner_db.system import replacing

Subject = SplitRecord | HistoryRecord

_ROOMY = Limits(source_rows=2**53, tensor_elements=2**33, scoring_units=2**53, line_bytes=2**31)


def publish(database: Database, folder: Path, names: Sequence[str] | None) -> list[Path]:
    """The file of each split and history. Nothing is written until all are known to fit."""
    holdings = merging.read_all(database)
    every: list[Subject] = [*holdings.splits, *holdings.histories]
    subjects = {subject.uid: subject for subject in every}
    remarks, documents = _by_subject(holdings.remarks), Documents(holdings)
    present = set(file_names(folder) if folder.exists() else ())
    there = {_identity(name): name for name in sorted(present)}
    texts: dict[Path, str | None] = {}
    for uid in subjects if names is None else _chosen(subjects, names, holdings):
        subject = subjects[uid]
        uses = subject.uses if isinstance(subject, HistoryRecord) else ()
        own = [remark for of in (uid, *(use.uid for use in uses)) for remark in remarks[of]]
        name = file_name("split" if isinstance(subject, SplitRecord) else "history", subject.name, uid)
        if earlier := name if name in present else there.get(_identity(name)):
            name, published = earlier, _published(folder, earlier)
            if not _adds_to(published, subject, own):
                texts[folder / name] = None
                continue
            own += published.remarks
        if isinstance(subject, SplitRecord):
            texts[folder / name] = as_text(documents.of_split(*subject, own))
        else:
            texts[folder / name] = as_text(documents.of_history(subject, own))
    _write(folder, texts)
    return list(texts)


def _identity(file: str) -> tuple[str, str]:
    """A merge with a prefix changes a name, but not which file is that of a split or history."""
    return file.partition("-")[0], file.rpartition("-")[2]


def _by_subject(remarks: Iterable[Remark]) -> Mapping[str, list[Remark]]:
    found = defaultdict(list)
    for remark in remarks:
        found[remark.subject_uid].append(remark)
    return found


def _chosen(subjects: Mapping[str, Subject], names: Sequence[str], holdings: Holdings) -> list[str]:
    """All that have or had these names, and all that they extend, lie inside or inherit from."""
    known = {uid: {subject.name, holdings.titles[uid]} for uid, subject in subjects.items()}
    if not names:
        raise InputError("names is empty, so nothing would be published.", fix="leave it out to publish all.")
    if unknown := [name for name in names if not any(name in own for own in known.values())]:
        raise RegistryError(
            f"the registry has no split or history named {listed(unknown)}.",
            found=f"it has {listed(holdings.titles.values(), 10) or 'neither'}.",
        )
    waiting, chosen = [uid for uid, own in known.items() if own.intersection(names)], set()
    while waiting:
        if (uid := waiting.pop()) in subjects and uid not in chosen:
            chosen.add(uid)
            waiting += _needs(subjects[uid])
    return [uid for uid in subjects if uid in chosen]


def _needs(subject: Subject) -> list[str]:
    if isinstance(subject, HistoryRecord):
        return [use.inherited_from_uid for use in subject.uses if use.inherited_from_uid]
    parent = [subject.header.extends.uid] if subject.header.extends else []
    return parent + [uid for uid, _ in subject.contents.enclosures]


def _published(folder: Path, name: str) -> PublishedSplit | PublishedHistory:
    fix = "restore it, as it may hold uses that this registry lacks; or delete it, and publish again."
    headline = f"the file {quoted(folder / name)} has been altered or damaged, so nothing was published."
    try:
        published = FolderReader(folder, _ROOMY).read(name)
    except NewerFormatError:
        raise
    except InputError as error:
        raise InputError(headline, found=one_line(error), fix=fix) from None
    if published.edits:
        raise InputError(headline, found=f"{published.edits[0]}.", fix=fix)
    return published


def _facts(uses: Iterable[UseRecord]) -> set[object]:
    facts: set[object] = set()
    for step, use in enumerate(uses):
        facts.add((step, use.uid, use.purpose, use.seen.rows.row_set.fingerprint))
        facts.update((use.uid, metric) for metric in use.metrics)
    return facts


def _adds_to(
    published: PublishedSplit | PublishedHistory, subject: Subject, remarks: Iterable[Remark]
) -> bool:
    """Whether this registry knows more than the file. One that is behind leaves the file alone."""
    blurred = {remark[:4] for remark in filter(None, map(public.blurred, remarks))}
    has_new_remarks = bool(blurred - {remark[:4] for remark in published.remarks})
    ours: set[object]
    theirs: set[object]
    if isinstance(published, PublishedSplit) and isinstance(subject, SplitRecord):
        ours = {(subject.uid, subject.header.request, subject.header.fingerprint)}
        theirs = {(published.uid, published.header.request, published.header.fingerprint)}
    elif isinstance(published, PublishedHistory) and isinstance(subject, HistoryRecord):
        ours = {subject.uid} | _facts(subject.uses)
        theirs = {published.uid} | _facts(use.record for use in published.uses)
    else:
        ours, theirs = {subject.uid}, {None}
    adds = has_new_remarks or not ours <= theirs
    if adds and not theirs <= ours:
        raise RegistryError(
            f"the published {published.title} and this registry's each hold what the other lacks, "
            "so nothing was published.",
            found=f"the file is {quoted(published.file)}.",
            fix="merge the folder into this registry first. If they have diverged, merge it into a new one, "
            "then this one with prefix= (--prefix), and go on with the new one.",
        )
    return adds


def _write(folder: Path, texts: Mapping[Path, str | None]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in texts.items():
            if text is not None:
                with replacing(path) as temporary:
                    temporary.write_bytes(text.encode("ascii"))
    except OSError as error:
        raise InputError(
            f"the folder {quoted(folder)} could not be written. Each file in it is whole, be it old or new.",
            found=f"{error.strerror or error}.",
            fix="name a folder that is writable and has room, and publish again.",
        ) from None
