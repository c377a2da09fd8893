"""scikit-learn: stored folds as a `cv=`, and an estimator whose fits and scores are recorded."""

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "sklearn":
        raise
    raise ModuleNotFoundError(
        'aner_db.sklearn needs scikit-learn.\n  Fix: pip install "aner-db[sklearn]".', name="sklearn"
    ) from error

from aner_db.sklearn.cross_validation import CrossValidation
from aner_db.sklearn.cv import CV
from aner_db.sklearn.guarded import Guarded

__all__ = ["CV", "CrossValidation", "Guarded"]
