"""The search for texts that are alike."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from aner_db.similarity.candidates import Advance, Judge
from aner_db.similarity.goals import Goal
from aner_db.similarity.prefixes import Prefixes
from aner_db.similarity.shingles import Shingled


def search_texts(texts: Shingled, threshold: Fraction, goal: Goal, advance: Advance) -> float:
    """Hand the goal the pairs that it needs. Returns the chance of missing one at the threshold."""
    if goal.count < 2:
        return 0.0
    judge = Judge(goal, lambda left, right: texts.alike(left, right, threshold))
    prefixes = Prefixes(texts, np.arange(goal.count), np.zeros(goal.count, np.int64), float(threshold))
    judge.work_through(prefixes.candidates(goal), prefixes.may_be_alike, advance)
    return 0.0
