"""Breaks of leave-one-out, strata, the words of an overlap, batched sources and the columns of a folder."""

from breaks.notation import always, cut, in_file, never, no_call, swap

_FOLDS, _SENSE = "test_bad_requests_for_folds", "test_what_makes_no_sense_says_why"
_LAZY, _OPTIONS = "test_lazy_reads_equal_those_in_memory", "test_bad_options_for_a_folder"
_CHANGED = "test_a_changed_file_is_an_error_and_a_touched_one_is_not"
_INCOMPARABLE = "test_what_cannot_be_compared_is_not_passed"

BREAKS = [
    *in_file(
        "aner_db/splits/one_out.py",
        {
            _FOLDS: [
                never("count > MOST_FOLDS"),
                no_call("eligible.refuse_time"),
                never("named.name in checked_names(may_share, [view])"),
                never("len(values) < 2"),
                never("len(declared) > 1"),
                no_call("refuse_divided_groups"),
            ],
            "test_rows_without_the_key_are_left_out_of_every_fold": [swap("-1, np.int32", "0, np.int32")],
            "test_folds_by_value_claim_their_keys": [cut(" + eligible.rules()")],
            "test_a_fold_for_each_value_or_row": [
                swap("next(iter(eligible.apart), None)", "None"),
            ],
        },
    ),
    *in_file(
        "aner_db/splits/strata.py",
        {
            _SENSE: [
                never("not entries"),
                never("len(set(names)) < len(names)"),
                never('not flag(entry, "an entry of stratify, unless it is a column or Bins,")'),
            ],
            "test_what_cannot_be_strata": [
                no_call("refuse_measurements"),
            ],
            "test_bad_bins": [never("not isinstance(self.column, str)"), swap('bins", 2', 'bins", 0')],
            "test_several_labels_are_balanced_unasked": [
                cut(" or context.label_sets", after="bool(context.labels")
            ],
        },
    ),
    *in_file(
        "aner_db/store/overlap.py",
        {
            "test_a_shared_row_is_found_across_independent_loads": [cut("len(self.by_row) or ")],
            "test_shared_ids_and_groups_across_sources": [
                always("a_shares if pair in held_out_first else b_shares"),
            ],
            "test_the_side_that_is_further_held_out_decides": [
                swap("a_shares if pair in held_out_first else b_shares", "a_shares or b_shares"),
                swap("a_shares if pair in held_out_first else b_shares", "b_shares"),
            ],
            "test_ids_alone_or_groups_alone_make_two_sources_overlap": [
                cut(" or len(self.by_id)"),
                cut(" or self.by_key"),
            ],
            "test_times_that_do_not_compare": [never("not (is_comparable or is_shared)")],
            "test_a_release_spoils_its_rows_but_not_the_rest_of_their_groups": [
                swap("shared.same_rows()", "shared.rows()")
            ],
            _INCOMPARABLE: [
                swap('self._session.rows("mismatches", **_lists(names))', "()"),
                never("blind and (a, b) not in vouched_for"),
            ],
            "test_keys_that_only_look_alike_are_distinct_but_warn": [
                never("alike.total and alike.subject in suspects")
            ],
        },
    ),
    *in_file(
        "aner_db/sources/batched_source.py",
        {
            _LAZY: [
                swap("positions[order] = np.arange(len(order))", "positions[:] = order"),
                always("_is_sorted(rows)", before=" else gathered"),
                swap("low < high", "low + 1 < high"),
                never("count", before=":\n        yield"),
            ],
            "test_a_row_outside_a_lazy_source_is_not_passed_over": [
                never("rows.min() < 0 or rows.max() >= self.row_count"),
            ],
            _CHANGED: [
                swap("self._unchanged()", "contextlib.nullcontext()", before=":\n            return"),
                swap("self._unchanged()", "contextlib.nullcontext()", before=":\n            for"),
                swap("self._unchanged()", "contextlib.nullcontext()", before=", progress"),
            ],
        },
    ),
    *in_file(
        "aner_db/sources/readers/folder.py",
        {
            "test_a_split_reopens_from_its_folder_and_notices_changes": [
                never("gone := sorted(set(names).difference(map(composed, paths)))")
            ],
            "test_folders_that_give_no_table": [never("not paths", before=":")],
        },
    ),
    *in_file(
        "aner_db/sources/streams.py",
        {
            "test_files_that_differ_only_at_their_ends_are_not_equal": [
                swap("while", "if", before=" block := file.read(1 << 18)")
            ]
        },
    ),
    *in_file(
        "aner_db/sources/readers/folder_columns.py",
        {
            _OPTIONS: [
                never("re.compile(label).groups != 1"),
                never("compiled.groups > 1 and name not in compiled.groupindex"),
                never("name in (*keys, PATH, SHA256, LABEL, SPLIT)"),
                never("not (may_lack and any(keys))"),
            ],
            "test_layouts": [never("is_divided and roles.count(None) < len(roles) / 2")],
            "test_keys_and_labels_from_expressions": [
                swap("compiled.groupindex.get(name, compiled.groups)", "0")
            ],
        },
    ),
    *in_file(
        "aner_db/sources/readers/folder_listing.py",
        {
            "test_bad_links": [never("any(folder.is_relative_to(target) for folder in way)")],
            "test_files_that_cannot_be_read": [
                swap("else:", "elif False:", after="yield path\n            ")
            ],
            "test_patterns": [cut(", re.IGNORECASE")],
        },
    ),
]
