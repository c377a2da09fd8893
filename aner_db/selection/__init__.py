"""Seeds and counts to row indices: pure functions, stated in full in docs/algorithms.md.

A released algorithm never changes. A better one gets a new version name.
"""

from aner_db.selection.assign import assign_folds, assign_parts, extend_assignment
from aner_db.selection.parts import check_fold_count, check_fractions, check_seed, check_tolerance
from aner_db.selection.shuffle import permutation
from aner_db.selection.strata import quantile_strata

ROWS_ALGORITHM = "rows-v1"
GROUPS_ALGORITHM = "groups-v1"
EXTEND_ALGORITHM = "extend-v1"

__all__ = [
    "EXTEND_ALGORITHM",
    "GROUPS_ALGORITHM",
    "ROWS_ALGORITHM",
    "assign_folds",
    "assign_parts",
    "check_fold_count",
    "check_fractions",
    "check_seed",
    "check_tolerance",
    "extend_assignment",
    "permutation",
    "quantile_strata",
]
