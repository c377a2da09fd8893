"""Every break that mutate.py tries. notation.py says how to write one."""

from breaks import (
    audits,
    balance,
    cold_starts,
    commands,
    doubts,
    edges,
    files,
    frameworks,
    histories,
    keys_and_time,
    migrations,
    overlap,
    sources,
    splits,
    storage,
    triggers,
)

_LISTS = (
    triggers,
    storage,
    overlap,
    splits,
    balance,
    histories,
    keys_and_time,
    doubts,
    audits,
    migrations,
    files,
    sources,
    edges,
    frameworks,
    commands,
    cold_starts,
)
BREAKS = [change for module in _LISTS for change in module.BREAKS]
