"""The ways to divide a Dataset, and the splits, examples and windows that they give.

Each of those gives Datasets in turn, so in modules of their own they would form a cycle of imports.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from aner_db.api.rows import ViewOfRows
from aner_db.arguments import file_path, flag, place
from aner_db.audits.result import Audit
from aner_db.audits.stored import audit_split
from aner_db.audits.stored_duplicates import search_split
from aner_db.data.context import Context
from aner_db.data.corpus import Corpus, ExampleArrays, ExampleSet
from aner_db.data.documents import DocumentItems, Encode
from aner_db.data.schedule import Schedule
from aner_db.data.similar import Similar
from aner_db.data.view import View, view_of
from aner_db.data.windows import Layout, WindowSet
from aner_db.examples import Example
from aner_db.facade import Facade
from aner_db.splits import seeded
from aner_db.splits.saving import save
from aner_db.splits.stored import StoredSplit
from aner_db.splits.strata import Stratify

if TYPE_CHECKING:
    from aner_db.audits.advice import Advice

Names = str | Sequence[str]
Items = TypeVar("Items", bound=DocumentItems)
Duplicates = bool | Similar | Sequence[str]  # True compares all columns that are not set aside


class Dataset(ViewOfRows):
    """An immutable view of rows. Get one from `load`, and others from its methods."""

    __slots__ = ()

    def partition(
        self,
        *,
        validation: float = 0.0,
        test: float = 0.0,
        seed: int,
        stratify: Stratify = None,
        group_aware: bool | None = None,
        may_share: Names = (),
        order: str = "rows",
        tolerance: float = 0.0,
        name: str | None = None,
    ) -> Partition:
        """Divide the rows into train, validation and test, and store the result."""
        options = seeded.Options(stratify, group_aware, may_share, order, tolerance)
        return Partition(save(name, lambda: seeded.partition(self._inner, validation, test, seed, options)))

    def kfold(
        self,
        count: int,
        *,
        seed: int,
        stratify: Stratify = None,
        group_aware: bool | None = None,
        may_share: Names = (),
        repeats: int = 1,
        held_out: str = "validation",
        order: str = "rows",
        tolerance: float = 0.0,
        name: str | None = None,
    ) -> Folds:
        """Make `count` folds for each repeat, each row held out by one, and store them."""
        options = seeded.Options(stratify, group_aware, may_share, order, tolerance)
        return Folds(save(name, lambda: seeded.kfold(self._inner, count, seed, repeats, held_out, options)))

    def split(
        self,
        *,
        test: float | None = None,
        seed: int | None = None,
        may_share: Names = (),
        name: str | None = None,
    ) -> DatasetSplit:
        """Divide the rows into train and test. Iris and Wine have a pinned split, given without arguments."""
        return DatasetSplit(save(name, lambda: seeded.two_way(self._inner, test, seed, may_share)))

    def cold_start(
        self,
        *,
        validation: float = 0.0,
        test: float = 0.0,
        seed: int,
        keep: str = "random",
        may_share: Names = (),
        name: str | None = None,
    ) -> Partition:
        """Put each value of each key in one part, and leave out the rows that would join two."""
        return Partition(
            save(name, lambda: seeded.cold_start(self._inner, validation, test, seed, keep, may_share))
        )

    def leave_one_out(
        self,
        key: str | None = None,
        *,
        held_out: str = "validation",
        may_share: Names = (),
        name: str | None = None,
    ) -> Folds:
        """Make a fold for each value of a key or column: by default of the only key, or else for each row."""
        from aner_db.splits import one_out

        return Folds(save(name, lambda: one_out.leave_one_out(self._inner, key, held_out, may_share)))

    def time_partition(
        self,
        *,
        validation: float = 0.0,
        test: float = 0.0,
        validation_from: Any = None,
        test_from: Any = None,
        gap: Any = 0,
        may_share: Names = (),
        name: str | None = None,
    ) -> Partition:
        """Hold out the latest rows, by fractions or from given times on, with a `gap` before each part."""
        from aner_db.splits import timed

        shares, starts = (validation, test), (validation_from, test_from)
        return Partition(
            save(name, lambda: timed.time_partition(self._inner, shares, starts, gap, may_share))
        )

    def rolling(
        self,
        count: int,
        *,
        size: Any = None,
        start: Any = None,
        window: Any = None,
        gap: Any = 0,
        may_share: Names = (),
        name: str | None = None,
    ) -> Folds:
        """Validate on `count` successive periods, each trained on its past, or the last `window` of that."""
        from aner_db.splits import timed

        return Folds(
            save(name, lambda: timed.rolling(self._inner, count, size, start, window, gap, may_share))
        )

    def leave_last(
        self, *, per: str, test: int = 1, validation: int = 0, may_share: Names = (), name: str | None = None
    ) -> Partition:
        """For each value of the key or column `per`, hold out the rows of its last distinct times."""
        from aner_db.splits import timed

        return Partition(save(name, lambda: timed.leave_last(self._inner, per, validation, test, may_share)))

    def adopt(
        self,
        column: str | ArrayLike,
        *,
        roles: Mapping[Any, str] | None = None,
        group_aware: bool | None = None,
        may_share: Names = (),
        name: str | None = None,
    ) -> Partition:
        """Store a split that was made elsewhere, from a column or from a role for each row of this view."""
        from aner_db.splits import adoption

        return Partition(
            save(name, lambda: adoption.adopt(self._inner, column, roles, group_aware, may_share))
        )

    def adopt_folds(
        self,
        column: str | ArrayLike,
        *,
        group_aware: bool | None = None,
        may_share: Names = (),
        name: str | None = None,
    ) -> Folds:
        """Store folds that were made elsewhere: one for each value of a column or array, in order."""
        from aner_db.splits import adoption

        return Folds(save(name, lambda: adoption.adopt_folds(self._inner, column, group_aware, may_share)))

    def batches(self, size: int, *, seed: int | None = None, shuffle: bool = True) -> Schedule[Dataset]:
        """Each row once, `size` at a time, the short last batch included."""
        size, rows = self._inner.batch_order(size, seed, shuffle)
        return Schedule(rows, size, partial(_batch_of_rows, self._inner.subset_context()))

    def examples(
        self,
        column: str,
        *,
        width: int,
        encode: Encode | None = None,
        bos: int | None = None,
        eos: int | None = None,
    ) -> Examples:
        """Next-token examples, taking each row as one document."""
        return Examples(ExampleSet.of(self._inner, column, width, encode, bos, eos))

    def windows(
        self,
        column: str,
        *,
        length: int,
        stride: int | None = None,
        pack: bool = False,
        encode: Encode | None = None,
        bos: int | None = None,
        eos: int | None = None,
    ) -> Windows:
        """Windows of `length` tokens for a causal transformer, taking each row as one document."""
        return Windows(WindowSet.of(self._inner, column, length, stride, pack, encode, bos, eos))


def _batch_of_rows(context: Context, rows: np.ndarray) -> Dataset:
    return Dataset(View(context, rows))


class OfDocuments(Facade[Items]):
    """What Examples and Windows both have."""

    __slots__ = ()

    def __len__(self) -> int:
        return len(self._inner)

    def role(self) -> str:
        """That of the documents' view."""
        return self._inner.view.role()

    def require_training(self) -> Self:
        """Itself, unless its documents are held out."""
        self._inner.view.require_training()
        return self

    def documents(self) -> Dataset:
        """The view of the documents; for a batch, of those that its items come from."""
        return Dataset(self._inner.documents())

    def __repr__(self) -> str:
        return repr(self._inner)


class Examples(OfDocuments[ExampleSet]):
    """Next-token examples, made when asked for. They come in document, then position order, and a
    batch of them in the order of its schedule."""

    __slots__ = ()

    def __getitem__(self, index: int) -> Example:
        return self._inner[index]

    def __iter__(self) -> Iterator[Example]:
        return iter(self._inner)

    def batches(self, size: int, *, seed: int | None = None, shuffle: bool = True) -> Schedule[Examples]:
        """Each example once, `size` at a time, the short last batch included."""
        size, places = self._inner.batch_order(size, seed, shuffle)
        return Schedule(places, size, partial(_batch_of_examples, self._inner.corpus))

    def arrays(self) -> ExampleArrays:
        """The contexts end to end without padding, their offsets, and the targets."""
        return self._inner.arrays()

    def to_arrow(self) -> pa.Table:
        """One line for each example, with the fields of `Example`. Its size does grow with the width."""
        return self._inner.to_arrow()


def _batch_of_examples(corpus: Corpus, places: np.ndarray) -> Examples:
    return Examples(ExampleSet(corpus, places))


class Windows(OfDocuments[WindowSet]):
    """Windows of tokens, made when asked for. Each is a dict of `input_ids`, `position_ids` and `labels`,
    as Hugging Face's causal models take them: the model shifts the labels, and -100 is no target."""

    __slots__ = ()

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        return self._inner[index]

    def __iter__(self) -> Iterator[dict[str, np.ndarray]]:
        return iter(self._inner)

    def batches(self, size: int, *, seed: int | None = None, shuffle: bool = True) -> Schedule[Windows]:
        """Each window once, `size` at a time, the short last batch included."""
        size, numbers = self._inner.batch_order(size, seed, shuffle)
        return Schedule(numbers, size, partial(_batch_of_windows, self._inner.layout))

    def arrays(self) -> dict[str, np.ndarray]:
        """The three arrays, each (windows, length) and int64."""
        return self._inner.arrays()


def _batch_of_windows(layout: Layout, numbers: np.ndarray) -> Windows:
    return Windows(WindowSet(layout, numbers))


class Split(Facade[StoredSplit]):
    """What every kind of split has."""

    kind: ClassVar[str]

    @property
    def name(self) -> str:
        """The name that it is stored under."""
        return self._inner.header.name

    @property
    def uid(self) -> str:
        """An ID that follows from its request and name, so that it is the same in every registry."""
        return self._inner.header.uid

    def view(self) -> Dataset:
        """The view that was split."""
        return Dataset(self._inner.view)

    def fingerprint(self) -> str:
        """Identifies the source and which rows are in which part."""
        return self._inner.header.fingerprint

    def provenance(self) -> dict[str, Any]:
        """That of the view that was split, with the settings of this split."""
        return self._inner.provenance()

    def audit(self, *, duplicates: Duplicates = False) -> Audit:
        """Check the stored rows in SQL. With `duplicates`, first search the parts, and keep the result."""
        return audit_split(self._inner.database, self._inner.name, search_split(self._inner, duplicates))

    def advise(self) -> Advice:
        """As for a view, and whether a part is unlike train. The registry keeps its kinds for the report."""
        from aner_db.audits.stored_advice import advise_and_keep

        return advise_and_keep(self._inner)

    def extend(self, grown: Dataset, *, name: str | None = None, stratify: Stratify = None) -> Self:
        """Carry this split over to a changed table. No known id or group changes its part.

        `stratify` is that of this split, unless given.
        """
        from aner_db.splits import extension

        return type(self)(
            save(name, lambda: extension.extend(self._inner, view_of(grown, "the grown table"), stratify))
        )

    def retire(self, reason: str) -> None:
        """Free the name. The split stays, with the reason, and is still audited."""
        self._inner.retire(reason)

    def export(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Write each part in the source's format, with a table of memberships and a manifest."""
        from aner_db.splits import export

        path = file_path(folder, "the folder of an export")
        return export.write(self._inner, path, flag(overwrite, "overwrite"))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._inner.describe()}>"

    def _repr_html_(self) -> str:
        return self.audit().to_html()


class HoldOut(Split):
    """A split whose parts are known by their roles. Asking for one that was not requested is a RoleError."""

    def train(self) -> Dataset:
        """The rows to fit on."""
        return Dataset(self._inner.part("train"))

    def validation(self) -> Dataset:
        """The rows to choose settings by."""
        return Dataset(self._inner.part("validation"))

    def test(self) -> Dataset:
        """The rows to score on, for a result to report."""
        return Dataset(self._inner.part("test"))

    def left_out(self) -> Dataset:
        """The eligible rows that are in no part, with the role unassigned. There may be none."""
        return Dataset(self._inner.left_out())


class DatasetSplit(HoldOut):
    """Train and test."""

    kind = "two_way"


class Partition(HoldOut):
    """Train, with validation, test or both."""

    kind = "partition"

    def train_and_validation(self) -> Dataset:
        """Both parts with the role train, for the refit before the final test."""
        return Dataset(self._inner.train_and_validation())


class Fold:
    """One fold of `Folds`. `index` is its number, from 0."""

    def __init__(self, folds: StoredSplit, index: int) -> None:
        self._folds = folds
        self.index = index

    @property
    def repeat(self) -> int:
        """The repeat that it belongs to, from 0."""
        settings = self._folds.header.settings
        return self.index // settings["fold_count"] if "repeats" in settings else 0

    @property
    def value(self) -> Any:
        """The value that it holds out, if it is from `leave_one_out` or `adopt_folds`; else None."""
        values = self._folds.header.details.get("fold_values")
        return values and values[self.index]

    def train(self) -> Dataset:
        """The rows to fit on."""
        return Dataset(self._folds.part("train", self.index))

    def validation(self) -> Dataset:
        """The rows that this fold validates."""
        return Dataset(self._folds.part("validation", self.index))

    def test(self) -> Dataset:
        """The rows that this fold tests, if the folds were made with held_out="test"."""
        return Dataset(self._folds.part("test", self.index))

    def left_out(self) -> Dataset:
        """The rows on neither side of this fold, with the role unassigned. There may be none."""
        return Dataset(self._folds.left_out(self.index))

    def __repr__(self) -> str:
        return f"<Fold {self._folds.describe_fold(self.index)}>"


class Folds(Split):
    """Folds for cross-validation. In each repeat, a row is held out by at most one."""

    kind = "folds"

    def count(self) -> int:
        """The number of folds, over all repeats."""
        return self._inner.header.fold_count or 0

    def __len__(self) -> int:
        return self.count()

    def fold(self, index: int) -> Fold:
        """The fold of this number, from 0."""
        return Fold(self._inner, place(index, self.count(), "fold"))

    def __iter__(self) -> Iterator[Fold]:
        return (Fold(self._inner, index) for index in range(self.count()))
