"""Reproducible splits, and a registry of which rows each model saw."""

from aner_db.errors import (
    AnerError,
    GroupError,
    InfeasibleError,
    InputError,
    LeakageError,
    LeakageWarning,
    LimitError,
    RegistryError,
    RoleError,
)
from aner_db.limits import Limits
from aner_db.loading import from_tensors, iris, load, mnist, wine
from aner_db.registry import Registry, connect
from aner_db.training.classifier import Classifier
from aner_db.training.evaluation import Evaluation
from aner_db.training.full_batch import FullBatchClassifier
from aner_db.training.history import History, Use
from aner_db.views.audit import Audit
from aner_db.views.checking import check, require_disjoint
from aner_db.views.dataset import Dataset
from aner_db.views.examples import Examples
from aner_db.views.schedule import Schedule
from aner_db.views.splits import DatasetSplit, Fold, Folds, Partition
from aner_db.views.standardizer import Standardizer, transform

__version__ = "0.1.0"

__all__ = [
    "AnerError",
    "Audit",
    "Classifier",
    "Dataset",
    "DatasetSplit",
    "Evaluation",
    "Examples",
    "Fold",
    "Folds",
    "FullBatchClassifier",
    "GroupError",
    "History",
    "InfeasibleError",
    "InputError",
    "LeakageError",
    "LeakageWarning",
    "LimitError",
    "Limits",
    "Partition",
    "Registry",
    "RegistryError",
    "RoleError",
    "Schedule",
    "Standardizer",
    "Use",
    "check",
    "connect",
    "from_tensors",
    "iris",
    "load",
    "mnist",
    "require_disjoint",
    "transform",
    "wine",
]
