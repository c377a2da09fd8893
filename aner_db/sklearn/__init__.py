"""scikit-learn: stored folds as a `cv=`, and an estimator whose fits and scores are recorded."""

from aner_db.extras import needing

with needing("sklearn", "sklearn"):
    import sklearn  # noqa: F401

from aner_db.sklearn.cross_validation import CrossValidation
from aner_db.sklearn.cv import CV
from aner_db.sklearn.guarded import Guarded

__all__ = ["CV", "CrossValidation", "Guarded"]
