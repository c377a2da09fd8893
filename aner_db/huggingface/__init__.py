"""Hugging Face: a split as a DatasetDict, and a callback that guards and records a Trainer's data."""

from typing import TYPE_CHECKING, Any

from aner_db.extras import needing

with needing("huggingface", "datasets"):
    from aner_db.huggingface.parts import to_datasets

if TYPE_CHECKING:
    from aner_db.huggingface.callback import HistoryCallback

__all__ = ["HistoryCallback", "to_datasets"]


def __getattr__(name: str) -> Any:
    """`to_datasets` needs neither transformers nor PyTorch, which take seconds to import."""
    if name != "HistoryCallback":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needing("huggingface", "transformers", "torch"):
        from aner_db.huggingface.callback import HistoryCallback
    return HistoryCallback
