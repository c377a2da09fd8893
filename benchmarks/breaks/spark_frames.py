"""Breaks of the guards on Spark. Each starts a JVM; ANER_DB_SPARK_MASTER="local[1]" makes that lighter."""

from breaks.notation import always, cut, in_file, never, no_call, swap

_SPARK = "aner_db/spark/"
_HIDDEN = "test_a_row_number_must_not_hide_duplicates"

BREAKS = [
    *in_file(
        _SPARK + "checking.py",
        {
            "test_keys_that_look_alike[FAILED]": [swap("> 1", "> 2", after="line.parts.bit_count() ")],
            "test_keys_that_look_alike[train2]": [always("all(map(_is_integer, key.fields.values()))")],
            "test_equal_rows_fail_on_spark": [
                swap("(1 << n) - 1", "0", after="twins.count_rows(n, "),
            ],
            _HIDDEN + "[train0]": [swap("unique_columns(frames, columns)", "[]")],
            _HIDDEN + "[train3]": [swap("marking_columns(frames, columns)", "[]")],
            "test_frames_that_cannot_be_checked": [never("any(line.has_gap for line in link.totals)")],
        },
    ),
    *in_file(
        _SPARK + "duplicates.py",
        {
            _HIDDEN + "[train1]": [always("name not in measured")],
            _HIDDEN + "[train5]": [swap("&", "|", after="(F.min(cell) < 0) ")],
        },
    ),
    *in_file(
        _SPARK + "spelling.py",
        {"test_keys_that_look_alike[FAILED]": [cut("| (~is_ascii(text) & text.rlike(_may_compose()))")]},
    ),
    *in_file(
        _SPARK + "transfer.py",
        {
            "test_a_key_that_appears_after_the_call_fails_the_action": [
                swap("F.coalesce(found, F.raise_error(message))", "found")
            ]
        },
    ),
    *in_file(
        _SPARK + "joining.py",
        {
            "test_a_new_key_is_an_error_until_the_split_is_extended": [
                never("len(unknown := np.flatnonzero(found == _UNKNOWN))")
            ],
            "test_a_view_of_some_classes_of_a_group_is_joined_on_the_label_too": [
                always("_decide(way, numbers)")
            ],
            "test_a_local_split_is_applied_by_groups_or_ids": [cut("and not context.times")],
            "test_folds_that_leave_rows_out": [
                never('slot.division or (slot.role == "train" and slot.fold is not None)')
            ],
        },
    ),
    *in_file(
        _SPARK + "buckets.py",
        {"test_buckets_are_pinned": [swap('None if self.kind == "integer" else _folded', "None")]},
    ),
    *in_file(
        _SPARK + "loading.py",
        {
            "test_keys_that_keep_nothing_together_are_doubted": [
                no_call("_doubt_numbering", before="frame, key)"),
                never("len(k.annotation.texts) == counts.rows.sum() > 1"),
            ]
        },
    ),
]
