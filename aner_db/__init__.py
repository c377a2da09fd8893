"""Reproducible splits, and a registry of which rows each model saw."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Each name loads on first use, so a program that needs only part of aner_db pays only for that.
if TYPE_CHECKING:
    from aner_db.errors import AnerError as AnerError
    from aner_db.errors import GroupError as GroupError
    from aner_db.errors import InfeasibleError as InfeasibleError
    from aner_db.errors import InputError as InputError
    from aner_db.errors import LeakageError as LeakageError
    from aner_db.errors import LeakageWarning as LeakageWarning
    from aner_db.errors import LimitError as LimitError
    from aner_db.errors import RegistryError as RegistryError
    from aner_db.errors import RoleError as RoleError
    from aner_db.limits import Limits as Limits
    from aner_db.loading import from_tensors as from_tensors
    from aner_db.loading import iris as iris
    from aner_db.loading import load as load
    from aner_db.loading import mnist as mnist
    from aner_db.loading import wine as wine
    from aner_db.registry import Registry as Registry
    from aner_db.registry import connect as connect
    from aner_db.training.classifier import Classifier as Classifier
    from aner_db.training.evaluation import Evaluation as Evaluation
    from aner_db.training.full_batch import FullBatchClassifier as FullBatchClassifier
    from aner_db.training.history import History as History
    from aner_db.training.history import Use as Use
    from aner_db.views.audit import Audit as Audit
    from aner_db.views.checking import check as check
    from aner_db.views.checking import require_disjoint as require_disjoint
    from aner_db.views.dataset import Dataset as Dataset
    from aner_db.views.examples import Examples as Examples
    from aner_db.views.schedule import Schedule as Schedule
    from aner_db.views.splits import DatasetSplit as DatasetSplit
    from aner_db.views.splits import Fold as Fold
    from aner_db.views.splits import Folds as Folds
    from aner_db.views.splits import Partition as Partition
    from aner_db.views.standardizer import Standardizer as Standardizer
    from aner_db.views.standardizer import transform as transform
else:
    _MODULES = {
        "errors": "AnerError GroupError InfeasibleError InputError LeakageError LeakageWarning "
        "LimitError RegistryError RoleError",
        "limits": "Limits",
        "loading": "from_tensors iris load mnist wine",
        "registry": "Registry connect",
        "training.classifier": "Classifier",
        "training.evaluation": "Evaluation",
        "training.full_batch": "FullBatchClassifier",
        "training.history": "History Use",
        "views.audit": "Audit",
        "views.checking": "check require_disjoint",
        "views.dataset": "Dataset",
        "views.examples": "Examples",
        "views.schedule": "Schedule",
        "views.splits": "DatasetSplit Fold Folds Partition",
        "views.standardizer": "Standardizer transform",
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
