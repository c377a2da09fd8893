"""What `may_share=` names."""

from __future__ import annotations

from collections.abc import Sequence

from aner_db.arguments import column_names, known_name
from aner_db.data.view import View
from aner_db.records.keys import GROUP_KINDS


def checked_names(may_share: object, views: Sequence[View]) -> tuple[str, ...]:
    """The keys and times of these views that it names, sorted."""
    contexts = [view.context for view in views]
    named = [key for context in contexts for key in (*context.keys_of_groups, *context.times)]
    known = list(dict.fromkeys(key.name for key in named if key.kind in (*GROUP_KINDS, "time")))
    given = () if may_share is None else column_names(may_share, "may_share")
    return tuple(
        sorted({known_name(name, known, "may_share", "key of groups, nor the time") for name in given})
    )
