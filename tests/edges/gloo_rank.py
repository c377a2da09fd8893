"""One of two ranks: steps into the second epoch, stops, and writes the global batches and its state."""

import json
import pickle
import sys
from datetime import timedelta
from pathlib import Path

import torch.distributed as dist
from torch.utils.data import DataLoader

from aner_db.torch import BatchSampler, TorchDataset

folder, rank = Path(sys.argv[1]), int(sys.argv[2])
store = (folder / "store").as_uri()
dist.init_process_group("gloo", init_method=store, rank=rank, world_size=2, timeout=timedelta(seconds=90))
view = pickle.loads((folder / "view.pickle").read_bytes())
sampler = BatchSampler(view, 4, seed=5, rank=rank, world=2)
loader = DataLoader(TorchDataset(view), batch_sampler=sampler, num_workers=1, multiprocessing_context="fork")

batches = []
while len(batches) < 8:
    for features, _ in loader:
        slices = [None, None]
        dist.all_gather_object(slices, features[:, 0].int().tolist())  # waits for the other rank
        batches.append(slices[0] + slices[1])
        if len(batches) == 8:
            break

(folder / f"rank{rank}.json").write_text(json.dumps({"batches": batches, "state": sampler.state_dict()}))
dist.barrier()
dist.destroy_process_group()
