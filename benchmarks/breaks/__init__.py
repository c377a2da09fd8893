"""Every break that mutate.py tries, from each module of this folder. notation.py says how to write one."""

import importlib
import pkgutil

BREAKS = [
    change
    for module in pkgutil.iter_modules(__path__)
    if module.name not in ("notation", "staleness")
    for change in importlib.import_module(f"{__name__}.{module.name}").BREAKS
]
