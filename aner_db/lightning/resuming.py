"""Saves and restores the place of the training loop's BatchSamplers, by Lightning's own count of batches."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from lightning.pytorch import Trainer

from aner_db.errors import InputError, counted
from aner_db.torch import BatchSampler

States = list[dict[str, Any]]


def samplers_of(loaders: object) -> Iterator[BatchSampler]:
    if isinstance(loaders, Mapping | list | tuple):
        for loader in loaders.values() if isinstance(loaders, Mapping) else loaders:
            yield from samplers_of(loader)
    else:
        own = (getattr(loaders, name, None) for name in ("batch_sampler", "sampler"))
        yield from (sampler for sampler in own if isinstance(sampler, BatchSampler))


def place_of(trainer: Trainer) -> dict[str, Any]:
    """The samplers' states in mid-epoch. Between epochs, Lightning's `set_epoch` says all."""
    batches, epochs = trainer.fit_loop.epoch_loop.batch_progress, trainer.fit_loop.epoch_progress.current
    step, is_open, samplers = (
        batches.current.processed,
        epochs.started > epochs.processed,
        _resumable(trainer),
    )
    took_last = step >= trainer.num_training_batches or (
        batches.is_last_batch and step == batches.current.ready
    )
    if (step or is_open) and not took_last:
        return {"samplers": [sampler.state_at(epochs.started - 1, step) for sampler in samplers]}
    return {"between_epochs": bool(samplers) and not is_open}


def mend_counts(checkpoint: Mapping[str, Any], place: Mapping[str, Any]) -> None:
    """Make Lightning's counts in a loaded checkpoint those of a run that was not stopped.

    It takes an epoch that `max_steps` or `should_stop` cut short as done. And under `max_steps` it keeps
    the count of a finished epoch's batches, and so skips the next epoch.
    """
    loop = checkpoint["loops"]["fit_loop"]
    epochs, batches = loop["epoch_progress"], loop["epoch_loop.batch_progress"]
    if place.get("samplers"):
        for counts in (epochs["total"], epochs["current"]):
            counts["processed"] = counts["completed"] = counts["started"] - 1
        batches["is_last_batch"] = False
    elif place.get("between_epochs"):
        batches.update(current=dict.fromkeys(batches["current"], 0), is_last_batch=False)


def resume(trainer: Trainer, states: States) -> None:
    samplers = _resumable(trainer)
    if len(samplers) != len(states):
        raise InputError(
            "this checkpoint was saved mid-epoch with other training loaders.",
            found=f"it has the place of {counted(len(states), 'BatchSampler')}, and there are "
            f"{len(samplers)}.",
            fix="build the loaders as they were, or resume from the end of an epoch.",
        )
    for sampler, state in zip(samplers, states, strict=True):
        sampler.load_state_dict(state)


def rewind(loaders: object) -> None:
    """The sanity check and a Tuner read a few batches, after which a sampler would go on."""
    for sampler in samplers_of(loaders):
        sampler.load_state_dict(sampler.state_at(sampler.epoch, 0))


def _resumable(trainer: Trainer) -> list[BatchSampler]:
    """Not one that Lightning runs several times in an epoch, to keep up with a longer loader."""
    return [own for own in samplers_of(trainer.train_dataloader) if len(own) >= trainer.num_training_batches]
