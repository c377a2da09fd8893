"""The ways to get a Dataset."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from aner_db import sources
from aner_db.api.registry import Registry
from aner_db.api.views import Dataset
from aner_db.data.loading import whole_view
from aner_db.errors import InputError
from aner_db.limits import Limits

RegistryLike = Registry | str | os.PathLike[str] | None


def load(
    data: Any,
    *,
    label: str | None = None,
    target: str | None = None,
    groups: Any = None,
    id: Any = None,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    role: str = "unassigned",
    namespace: str | None = None,
    header: bool = True,
    format: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    quoting: bool | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    sheet: str | None = None,
    missing: Sequence[str] | None = None,
    registry: RegistryLike = None,
    limits: Limits | None = None,
) -> Dataset:
    """Read a file, a list or glob of files, an Arrow table, a frame, a dict of columns or a list of dicts.

    `label` names a column of classes, `target` one of numbers to regress on, `groups` one of keys whose
    rows belong together, and `id` one of unique keys. `groups` and `id` may also be arrays of keys.
    """
    limits = _checked(limits)
    source = sources.open_source(
        data,
        header=header,
        format=format,
        delimiter=delimiter,
        decimal=decimal,
        quoting=quoting,
        encoding=encoding,
        skip_rows=skip_rows,
        sheet=sheet,
        missing=missing,
        limits=limits,
        keep=[name for name in (label, target, groups, id) if isinstance(name, str)],
    )
    return Dataset(
        whole_view(source, limits, registry, label, target, groups, id, features, exclude, role, namespace)
    )


def from_tensors(
    features: Any,
    labels: Any = None,
    *,
    target: Any = None,
    groups: Any = None,
    id: Any = None,
    exclude: Sequence[str] = (),
    role: str = "unassigned",
    namespace: str | None = None,
    registry: RegistryLike = None,
    limits: Limits | None = None,
) -> Dataset:
    """Copy arrays into a source with the columns x0, x1, ..., label and target. The keys are arrays too."""
    limits = _checked(limits)
    source = sources.tensor_source(features, labels, target=target, limits=limits)
    label_column, target_column = None if labels is None else "label", None if target is None else "target"
    return Dataset(
        whole_view(
            source, limits, registry, label_column, target_column, groups, id, None, exclude, role, namespace
        )
    )


def iris(*, registry: RegistryLike = None) -> Dataset:
    """Anderson and Fisher's 150 flowers, labelled by species."""
    return _catalogued("iris", registry)


def wine(*, registry: RegistryLike = None) -> Dataset:
    """Forina and colleagues' 178 wines, labelled by cultivar."""
    return _catalogued("wine", registry)


def mnist(
    folder: str | os.PathLike[str], part: str, *, registry: RegistryLike = None, limits: Limits | None = None
) -> Dataset:
    """The "train" or "test" source in a folder of IDX files. `part` is also its role."""
    limits = _checked(limits)
    source = sources.mnist_source(folder, part, limits=limits)
    return Dataset(whole_view(source, limits, registry, "label", role=part).changed(test_is_separate=True))


def _catalogued(name: str, registry: RegistryLike) -> Dataset:
    view = whole_view(sources.catalogue_source(name), Limits(), registry, sources.CATALOGUE_LABELS[name])
    return Dataset(view.changed(catalogue=name))


def _checked(limits: Limits | None) -> Limits:
    if limits is not None and not isinstance(limits, Limits):
        raise InputError(f"limits must be an aner_db.Limits, not {type(limits).__name__}.")
    return limits or Limits()
