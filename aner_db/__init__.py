"""Reproducible splits, and a registry of which rows each model saw."""

from importlib import import_module
from typing import TYPE_CHECKING

from aner_db.version import __version__ as __version__

# Each name loads on first use, so a program that needs only part of aner_db pays only for that.
if TYPE_CHECKING:
    from aner_db.api.checks import check as check
    from aner_db.api.checks import check_folds as check_folds
    from aner_db.api.checks import find_duplicates as find_duplicates
    from aner_db.api.checks import require_disjoint as require_disjoint
    from aner_db.api.loading import from_folder as from_folder
    from aner_db.api.loading import from_tensors as from_tensors
    from aner_db.api.loading import iris as iris
    from aner_db.api.loading import load as load
    from aner_db.api.loading import mnist as mnist
    from aner_db.api.loading import wine as wine
    from aner_db.api.registry import Registry as Registry
    from aner_db.api.registry import connect as connect
    from aner_db.api.registry import verify as verify
    from aner_db.api.views import Dataset as Dataset
    from aner_db.api.views import DatasetSplit as DatasetSplit
    from aner_db.api.views import Examples as Examples
    from aner_db.api.views import Fold as Fold
    from aner_db.api.views import Folds as Folds
    from aner_db.api.views import Partition as Partition
    from aner_db.api.views import Windows as Windows
    from aner_db.audits.result import Audit as Audit
    from aner_db.classifiers.classifier import Classifier as Classifier
    from aner_db.classifiers.evaluation import Evaluation as Evaluation
    from aner_db.classifiers.full_batch import FullBatchClassifier as FullBatchClassifier
    from aner_db.data.schedule import Schedule as Schedule
    from aner_db.data.similar import Similar as Similar
    from aner_db.data.standardizer import Standardizer as Standardizer
    from aner_db.data.standardizer import transform as transform
    from aner_db.errors import AnerError as AnerError
    from aner_db.errors import GroupError as GroupError
    from aner_db.errors import InfeasibleError as InfeasibleError
    from aner_db.errors import InputError as InputError
    from aner_db.errors import LeakageError as LeakageError
    from aner_db.errors import LeakageWarning as LeakageWarning
    from aner_db.errors import LimitError as LimitError
    from aner_db.errors import RegistryError as RegistryError
    from aner_db.errors import RoleError as RoleError
    from aner_db.history.history import History as History
    from aner_db.history.history import Use as Use
    from aner_db.limits import Limits as Limits
    from aner_db.splits.strata import Bins as Bins
else:
    _MODULES = {
        "errors": "AnerError GroupError InfeasibleError InputError LeakageError LeakageWarning "
        "LimitError RegistryError RoleError",
        "limits": "Limits",
        "api.loading": "from_folder from_tensors iris load mnist wine",
        "api.checks": "check check_folds find_duplicates require_disjoint",
        "api.registry": "Registry connect verify",
        "api.views": "Dataset DatasetSplit Examples Fold Folds Partition Windows",
        "audits.result": "Audit",
        "classifiers.classifier": "Classifier",
        "classifiers.evaluation": "Evaluation",
        "classifiers.full_batch": "FullBatchClassifier",
        "data.schedule": "Schedule",
        "data.similar": "Similar",
        "data.standardizer": "Standardizer transform",
        "history.history": "History Use",
        "splits.strata": "Bins",
    }
    _HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'aner_db' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"aner_db.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
