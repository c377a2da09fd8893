"""Makes the key "duplicates", whose values are the chains of alike rows."""

from __future__ import annotations

import numpy as np

from aner_db.data import duplicates
from aner_db.data.context import as_annotation
from aner_db.data.keys import distinctly_named
from aner_db.data.similar import similar_of
from aner_db.data.view import View
from aner_db.errors import quoted
from aner_db.records.keys import DUPLICATES, Annotation, NamedAnnotation, first_of_kind
from aner_db.records.searches import Search
from aner_db.selection.links import chains
from aner_db.sources import INTEGER, Keys, arrays


def with_duplicates(view: View, by: object) -> View:
    """A further search joins its chains to those of the earlier ones."""
    by, context, rows = similar_of(by), view.context, view.keyed_set().row_set
    in_order = view.changed(rows)
    codes, miss_chance = duplicates.chains(in_order, by)
    if earlier := first_of_kind(context.keys_of_groups, DUPLICATES):
        codes = chains([earlier.codes_at(in_order.rows), codes])
    key = NamedAnnotation(DUPLICATES, DUPLICATES, _named_by_first_rows(in_order, codes))
    blank = duplicates.lacks_text(view, by) or duplicates.lacks_text(view, by, is_searched_in=True)
    search = Search(
        by.describe(), miss_chance, is_key=True, gap=blank and f"no row has a text in {quoted(blank)}"
    )
    return view.changed(
        keys_of_groups=distinctly_named([*(k for k in context.keys_of_groups if k.kind != DUPLICATES), key]),
        searches=tuple(dict.fromkeys((*context.searches, search))),
    )


def _named_by_first_rows(view: View, codes: np.ndarray) -> Annotation:
    """The value of a chain is its lowest row ID, so that a row without a duplicate has its own."""
    places = np.arange(len(codes))
    firsts = np.full(codes.max() + 1, len(codes))
    np.minimum.at(firsts, codes, places)
    is_first = firsts[codes] == places
    numbered = (np.cumsum(is_first, dtype=np.int32) - 1)[firsts[codes]]
    texts = arrays.from_numpy(view.rows[is_first]).cast("large_string")
    keys = Keys(numbered, texts, np.full(len(texts), INTEGER, np.uint8))
    return as_annotation(view.row_set, keys, may_look_alike=False)
