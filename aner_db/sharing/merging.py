"""Merges a published folder, with its data, into a registry."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from aner_db.errors import InputError, printable, quoted
from aner_db.limits import Limits
from aner_db.sharing import public
from aner_db.sharing.rebuilding import Rebuilt
from aner_db.sharing.verifying import missing_data
from aner_db.store import merging
from aner_db.store.database import Database
from aner_db.store.merging import Merged


def merge_folder(database: Database, folder: Path, prefix: str | None, data: Any, limits: Limits) -> Merged:
    rebuilt = Rebuilt(folder, data, limits)
    if rebuilt.faults:
        raise InputError(
            f"the folder {quoted(folder)} fails its verification, so nothing was merged.",
            found=printable(rebuilt.faults[0].detail) + ".",
            fix="pass the data that it was published from; verify() (`aner-db verify`) lists every fault.",
        )
    if rebuilt.lacking or len(rebuilt.found) < len(rebuilt.sources):
        raise InputError(
            f"the keys of {quoted(folder)} cannot all be rebuilt, and without them a registry would "
            "guard less.",
            found="; ".join(list(dict.fromkeys(missing_data(rebuilt)))[:3] or ["a stratum"]) + ".",
            fix="pass each source with data= (--data). For keys that were given as arrays, pass a Dataset "
            "that has them, or merge the registry itself.",
        )
    return merging.merge(database, rebuilt.holdings(), prefix, public.blurred)
