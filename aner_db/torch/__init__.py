"""PyTorch: a dataset over a view, and a batch sampler with ranks and mid-epoch resume."""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise ModuleNotFoundError(
        'aner_db.torch needs PyTorch.\n  Fix: pip install "aner-db[torch]".', name="torch"
    ) from error

from aner_db.torch.dataset import TorchDataset
from aner_db.torch.sampler import BatchSampler

__all__ = ["BatchSampler", "TorchDataset"]
