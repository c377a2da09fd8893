"""The ways to get a Dataset."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from aner_db import sources
from aner_db.api.registry import Registry, checked_limits
from aner_db.api.views import Dataset
from aner_db.data.loading import Declared, whole_view
from aner_db.limits import Limits

RegistryLike = Registry | str | os.PathLike[str] | None
Expression = str | re.Pattern[str]


def load(
    data: Any,
    *,
    label: str | None = None,
    target: str | None = None,
    groups: Any = None,
    id: Any = None,
    time: Any = None,
    time_end: Any = None,
    time_format: str | None = None,
    missing_groups: str = "refuse",
    may_share: str | Sequence[str] = (),
    multilabel: Any = None,
    separator: str | None = None,
    weight: Any = None,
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

    A Hugging Face Dataset is read as it stands after `filter`, `select` or `shuffle`.

    `label` names a column of classes, `target` one of numbers to regress on, `groups` one of keys whose
    rows belong together, and `id` one of unique keys.

    `groups` may list several keys, or name them in a dict. There, and for `id`, a tuple of columns is one
    composite key. With `missing_groups="alone"`, a row without a key is linked to nothing. `time` is when a
    row happened and `time_end` when its outcome became known; `time_format` is for text that is not ISO.
    `may_share` names the keys, or the time, on which these rows may overlap those they are held out from.

    `multilabel` names a column of lists, one of text with a `separator` ("|"), or a list of 0/1 columns.
    `weight` names whole numbers, which fractions then count in place of rows.

    Keys, times, `multilabel` and `weight` may also be paths such as "meta.user_id", or arrays.
    """
    limits = checked_limits(limits)
    declared = Declared(
        label=label,
        target=target,
        features=features,
        groups=groups,
        id=id,
        exclude=exclude,
        time=time,
        time_end=time_end,
        time_format=time_format,
        missing_groups=missing_groups,
        may_share=may_share,
        multilabel=multilabel,
        separator=separator,
        weight=weight,
        role=role,
        namespace=namespace,
    )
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
        keep=declared.columns_to_keep(),
    )
    return Dataset(whole_view(source, limits, registry, declared))


def from_tensors(
    features: Any,
    labels: Any = None,
    *,
    target: Any = None,
    groups: Any = None,
    id: Any = None,
    time: Any = None,
    time_end: Any = None,
    time_format: str | None = None,
    missing_groups: str = "refuse",
    may_share: str | Sequence[str] = (),
    multilabel: Any = None,
    separator: str | None = None,
    weight: Any = None,
    exclude: Sequence[str] = (),
    role: str = "unassigned",
    namespace: str | None = None,
    registry: RegistryLike = None,
    limits: Limits | None = None,
) -> Dataset:
    """Copy arrays into a source with the columns x0, x1, ..., label and target.

    The other arguments are those of `load`, as arrays. `multilabel` may be a 0/1 matrix.
    """
    limits = checked_limits(limits)
    source = sources.tensor_source(features, labels, target=target, limits=limits)
    declared = Declared(
        label=None if labels is None else "label",
        target=None if target is None else "target",
        groups=groups,
        id=id,
        exclude=exclude,
        time=time,
        time_end=time_end,
        time_format=time_format,
        missing_groups=missing_groups,
        may_share=may_share,
        multilabel=multilabel,
        separator=separator,
        weight=weight,
        role=role,
        namespace=namespace,
    )
    return Dataset(whole_view(source, limits, registry, declared))


def from_folder(
    root: str | os.PathLike[str],
    *,
    label: Expression | None = "folder",
    groups: Expression | Sequence[Expression] | Mapping[str, Expression] | None = None,
    pattern: str | Sequence[str] | None = None,
    prefix: str | None = None,
    missing_groups: str = "refuse",
    may_share: str | Sequence[str] = (),
    role: str = "unassigned",
    namespace: str | None = None,
    registry: RegistryLike = None,
    limits: Limits | None = None,
) -> Dataset:
    """A row for each file under a folder, with its relative `path`, which is the id, and its `sha256`.

    The column `label` is the first folder of the path, or what the bracket of a regular expression finds in
    it. `groups` is such an expression too, with a key for each named bracket. `pattern` picks files, as in
    "*.png". Folders named for roles, such as train and test, give a column `split` to adopt.

    Ids start with `prefix`, which tells folders apart that use the same paths for other files. By default a
    root that is named for a role has that name as its prefix. The other arguments are those of `load`.
    """
    from aner_db.data.folders import folder_view
    from aner_db.sources.readers.folder_columns import FolderOptions

    options = FolderOptions.checked(label, groups, pattern)
    declared = Declared(missing_groups=missing_groups, may_share=may_share, role=role, namespace=namespace)
    return Dataset(folder_view(root, options, prefix, checked_limits(limits), registry, declared))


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
    limits = checked_limits(limits)
    source = sources.mnist_source(folder, part, limits=limits)
    view = whole_view(source, limits, registry, Declared(label="label", role=part))
    return Dataset(view.changed(test_is_separate=True))


def _catalogued(name: str, registry: RegistryLike) -> Dataset:
    declared = Declared(label=sources.CATALOGUE_LABELS[name])
    view = whole_view(sources.catalogue_source(name), Limits(), registry, declared)
    return Dataset(view.changed(catalogue=name))
