"""Signs of the leaks that nobody declared, from a bounded sample. Advice changes no split and no verdict."""

from aner_db.audits.advice.advising import advise_parts, advise_split, advise_view
from aner_db.audits.advice.findings import KINDS, Advice, Finding

__all__ = ["KINDS", "Advice", "Finding", "advise_parts", "advise_split", "advise_view"]
