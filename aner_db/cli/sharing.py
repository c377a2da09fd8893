"""The commands that share a registry: retire, merge, publish and verify."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import asdict

import aner_db as ad
from aner_db.cli import inspecting, loading
from aner_db.cli.outcome import Outcome, of_audit
from aner_db.errors import InputError, counted, quoted
from aner_db.limits import Limits
from aner_db.store.database import Database


def add_commands(command: Callable[..., ArgumentParser]) -> None:
    retiring = command(retire)
    retiring.add_argument("name", metavar="NAME", help="the split or history")
    retiring.add_argument("--reason", required=True, metavar="TEXT", help="why, as the report will say")
    retiring.add_argument("--kind", choices=("split", "history"), help="which, if both have that name")

    merging = command(merge)
    merging.add_argument("other", metavar="OTHER", help="a registry, or a published folder")
    merging.add_argument("--prefix", metavar="TEXT", help="put this before the name of all that is new")

    publishing = command(publish)
    publishing.add_argument("folder", metavar="DIR", help="the folder to write to")
    publishing.add_argument(
        "--name", action="append", help="only this split or history, and what it rests on; repeatable"
    )

    verifying = command(verify, on_registry=False)
    verifying.add_argument("folder", metavar="DIR", help="a published folder")
    verifying.add_argument("--strict", action="store_true", help="exit with 1 unless all could be checked")
    for parser in (merging, verifying):
        add = parser.add_argument
        add("--data", action="append", metavar="FILE", help="a source of the published folder; repeatable")
        add("--limit", action="append", default=[], metavar="NAME=N", help="change a limit; repeatable")


def retire(arguments: Namespace) -> Outcome:
    """Free the name of a split or history. Its record stays, and still counts."""
    name, kind = arguments.name, arguments.kind
    is_split, is_history = inspecting.named(inspecting.opened(arguments), name)
    if is_split and is_history and kind is None:
        raise InputError(
            f"both a split and a history are named {quoted(name)}.", fix="say which with --kind."
        )
    kind = kind or ("split" if is_split else "history")
    db = ad.connect(arguments.registry, timeout=arguments.timeout)
    subject = db.split(name) if kind == "split" else db.history(name, create=False)
    subject.retire(arguments.reason)
    listing = db.splits() if kind == "split" else db.histories()
    title = next(line["name"] for line in listing.to_pylist() if line["uid"] == subject.uid)
    return Outcome(
        f"Retired the {kind} {quoted(subject.name)}. Its record stays, as {quoted(title)}.",
        {"kind": kind, "name": title, "former_name": subject.name, "uid": subject.uid},
    )


def merge(arguments: Namespace) -> Outcome:
    """Add all that another registry or a published folder has, in one transaction."""
    db = ad.Registry(Database.at(arguments.registry, timeout=arguments.timeout))  # made only when written to
    merged = db.merge(
        arguments.other, prefix=arguments.prefix, data=arguments.data, limits=_limits(arguments)
    )
    return Outcome(str(merged), asdict(merged))


def publish(arguments: Namespace) -> Outcome:
    """Write a small JSON file for each split and history, without any key, label or value."""
    files = inspecting.opened(arguments).publish(arguments.folder, names=arguments.name)
    text = f"Published {counted(len(files), 'file')} in {quoted(arguments.folder)}."
    return Outcome(text, {"files": list(map(str, files))})


def verify(arguments: Namespace) -> Outcome:
    """Check a published folder; with its data, also the keys and the seeds."""
    return of_audit(ad.verify(arguments.folder, data=arguments.data, limits=_limits(arguments)))


def _limits(arguments: Namespace) -> Limits | None:
    return (
        loading.changed_limits(Limits(), loading.pairs(arguments.limit, "--limit"))
        if arguments.limit
        else None
    )
