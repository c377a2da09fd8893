"""PyTorch: a dataset over a view, and a batch sampler with ranks and mid-epoch resume."""

from aner_db.extras import needing

with needing("torch", "torch"):
    import torch  # noqa: F401

from aner_db.torch.dataset import TorchDataset
from aner_db.torch.sampler import BatchSampler

__all__ = ["BatchSampler", "TorchDataset"]
