"""Lightning: a callback that checks a trainer's data, keeps its history and resumes its batches."""

from aner_db.extras import needing

with needing("lightning", "lightning", "torch"):
    from aner_db.lightning.callback import HistoryCallback

__all__ = ["HistoryCallback"]
