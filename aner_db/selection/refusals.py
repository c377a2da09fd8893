"""The InfeasibleErrors of a selection, and the counts that give rise to them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from aner_db.errors import InfeasibleError, counted
from aner_db.selection.arrays import Integers
from aner_db.selection.parts import Parts

_UNSTRATIFIED = "split with stratify=False (--no-stratify)"


@dataclass(frozen=True)
class Refusals:
    parts: Parts
    class_name: Callable[[int], str] | None  # None when not stratified

    def without_classes(self) -> Refusals:
        return Refusals(self.parts, None)

    def require_enough(self, counts: Integers, unit: str) -> None:
        """Each class needs a row, or a group, for each part."""
        scarcest, noun = int(counts.argmin()), self.parts.noun
        if counts[scarcest] >= self.parts.count:
            return
        have, wanted = counted(int(counts[scarcest]), unit), counted(self.parts.count, noun)
        if self.class_name is None:
            raise InfeasibleError(
                f"{wanted} cannot be made from {have}.",
                found=f"each {noun} needs at least one {unit}.",
                fix=f"ask for fewer {noun}s, or add {unit}s.",
            )
        short = int((counts < self.parts.count).sum())
        raise InfeasibleError(
            f"class {self.class_name(scarcest)} has {have}, too few to be in each of {wanted}.",
            found=f"{short:,} of {counted(len(counts), 'class')} with fewer than {self.parts.count} {unit}s.",
            fix=f"ask for fewer {noun}s, merge or drop the rare classes, or {_UNSTRATIFIED}.",
        )

    def require_enough_new(self, counts: Integers, fixed: Integers, unit: str) -> None:
        """Each class needs a new row, or a new group, for each part that lacks it."""
        lacking = (fixed == 0).sum(axis=1)
        scarcest = int((counts - lacking).argmin())
        if counts[scarcest] >= lacking[scarcest]:
            return
        what = "rows" if self.class_name is None else f"rows of class {self.class_name(scarcest)}"
        first = self.parts.name(int(fixed[scarcest].argmin()))
        raise InfeasibleError(
            f"the extended split cannot have {what} in every {self.parts.noun}.",
            found=f"none in {counted(int(lacking[scarcest]), self.parts.noun)} ({first} is the first), "
            f"and {counted(int(counts[scarcest]), 'new ' + unit)} to place; known rows never move.",
            fix=f"extend once there are more such {unit}s, or make a new split.",
        )

    def require_room(self, row_count: int, class_count: int) -> None:
        """Each part needs a row for each class."""
        sizes = self.parts.sizes(row_count)
        smallest = sizes.index(min(sizes))
        if sizes[smallest] >= class_count:
            return
        name, size = self.parts.name(smallest), sizes[smallest]
        remedy = f"raise the {name} fraction" if smallest else "lower the held-out fractions"
        found = ", ".join(f"{self.parts.name(part)} {rows:,}" for part, rows in enumerate(sizes))
        found = f"{counted(row_count, 'row')} divide into {found}."
        if size < 1:
            raise InfeasibleError(f"{name} would have no rows.", found=found, fix=f"{remedy}.")
        raise InfeasibleError(
            f"{name} would have {counted(size, 'row')}, too few for {counted(class_count, 'class')}.",
            found=found,
            fix=f"{remedy}, or {_UNSTRATIFIED}.",
        )

    def no_allocation(self, holder_counts: Integers, fixed: Integers, *, proven: bool) -> InfeasibleError:
        """Each class has groups enough, but the classes that share groups get in each other's way."""
        assert self.class_name is not None
        noun, lacking = self.parts.noun, (fixed == 0).sum(axis=1)
        wanted = lacking.nonzero()[0]
        scarcest = int(wanted[(holder_counts - lacking)[wanted].argmin()])
        goal = f"every class in each of {counted(self.parts.count, noun)}"
        groups = counted(int(holder_counts[scarcest]), "new group" if fixed.any() else "group")
        fix = f"ask for fewer {noun}s, merge or drop the rare classes, or {_UNSTRATIFIED}."
        if fixed.any():
            fix = "extend once the rare classes have more groups, or make a new split."
        return InfeasibleError(
            f"no allocation of whole groups puts {goal}."
            if proven
            else f"no allocation of whole groups was found that puts {goal}, though one may exist.",
            found=f"the scarcest is class {self.class_name(scarcest)}, in {groups}.",
            fix=fix if proven else f"try another seed, {fix}",
        )
