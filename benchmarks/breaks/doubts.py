"""Breaks of how doubts are found, stored and carried along."""

from breaks.notation import always, cut, in_file, never, no_call, no_lines, swap

_ALIKE = "test_which_keys_look_alike"
_DIVIDED = "test_a_split_is_in_doubt_only_if_it_divides_keys_that_look_alike"
_LONE = "test_groups_of_one_row_prove_nothing"
_BLIND = "test_sources_that_nothing_can_compare_stay_in_doubt"
_LOADING = "test_a_doubt_of_loading_follows_the_rows"
_LATE = "test_a_doubt_reaches_a_split_that_was_stored_without_it"
_SCORES = "test_a_keyed_test_whose_score_changes_shows_every_score"
_AGAIN = "test_testing_again_after_more_work_is_remembered"
_TUNED = "test_testing_what_another_history_tuned_on_is_remembered"
_OUTSIDE = "test_keys_that_look_alike_outside_the_regrouped_view_are_not_cleared"
_GUARDED = "test_what_guarded_warns_of_is_remembered"
_PARENTS = "test_parents_clash_in_either_order_and_only_where_they_overlap"
_VOUCHED = "test_one_declared_role_vouches_for_nothing"

_OF_SQL = [
    *in_file(
        "sql/audits/7_doubts.sql",
        {
            _ALIKE + "[True]": [never("may_look_alike")],
            _ALIKE + "[False]": [
                cut(" OR NOT types_match(x.type, y.type)"),
                cut("x.text <> y.text OR "),
                swap("lower(text), replace", "text, replace"),
                swap("'ß', 'ss'", "'ß', 'ß'"),
                swap("range(65281, 65375)", "range(33, 127)"),
                swap("ltrim(spelling, '+0')", "spelling"),
                cut("number_spelling(bare, '.', ', '''), "),
                cut("number_spelling(bare, ',', '. '''), "),
                cut(", path_spelling(bare)", before=", composite"),
                swap("true FROM punctuated", "true FROM punctuated WHERE false"),
                never("is_tail", before=", [false]"),
                always("regexp_matches(path, '^(~|[a-z][a-z0-9]*:)?/')"),
            ],
            "test_check_names_the_keys_that_look_alike": [cut("a_keys <> b_keys OR ")],
            _PARENTS: [
                swap("[purpose, earlier_purpose]", "[purpose]"),
                swap("[purpose, earlier_purpose]", "[earlier_purpose]"),
                swap(
                    "JOIN touched_rows('inherited') USING (a, b)",
                    "CROSS JOIN (SELECT 'row' AS link, false AS b_shares)",
                ),
            ],
            "test_a_clean_ensemble_is_ok": [
                always("list_has_any([purpose, earlier_purpose], ['test', 'reserve'])")
            ],
            "test_a_score_that_is_only_spelled_otherwise_has_not_changed": [
                cut("try_cast(value AS DOUBLE)::VARCHAR, ")
            ],
            "test_keys_that_only_look_alike_are_distinct_but_warn": [
                swap(r"E' \t\r\n'", "''"),
                cut(" AND x.code = a_code", after="a_rows AND x.annotation_id = a_keys"),
            ],
            _DIVIDED + "[id]": [never("ids = first_of_kind(b_named, 'id')")],
            _DIVIDED + "[groups]": [
                swap("x.row_set_id < y.row_set_id", "x.row_set_id <= y.row_set_id"),
                never("x.row_set_id < y.row_set_id"),
                cut(" AND y.code = b_code"),
            ],
            _LONE: [
                no_lines("lone_group_doubts('groupings')"),
                no_lines("lone_group_doubts('grouped')"),
                always("a_keys = b_keys", after="if("),
                never("a_keys = b_keys", after="if("),
            ],
            _LATE: [never("r.kind = 'doubt'")],
            _OUTSIDE: [no_lines("pair_doubts('rivals')")],
            _BLIND: [never("len(a_named || b_named) = 0")],
            _VOUCHED: [cut("roles_declared OR "), cut(" OR same_source")],
            _SCORES: [swap("value)) > 1", "value)) > 9"), swap("value)) > 1", "value)) > 0")],
            "test_an_unkeyed_use_may_be_logged_again": [cut(" AND rerun_key IS NOT NULL")],
            _AGAIN: [never("kind = 'doubt'", after="WHERE ")],
        },
    ),
    *in_file("sql/audits/5_splits.sql", {_DIVIDED + "[id]": [cut("kind = 'id' OR ")]}),
    *in_file(
        "sql/views.sql",
        {
            _LOADING: [swap("split_id = d.subject", "false")],
            _SCORES: [swap("history_id = d.subject", "false")],
        },
    ),
    *in_file(
        "sql/queries/histories.sql",
        {
            _TUNED + "[cross]": [swap("('selection', 'cv')", "('selection')", before=" AND keyed_set_id")],
            "test_what_cannot_be_compared_is_refused_or_warned_of": [never("x.source_id <> y.source_id")],
        },
    ),
]

_OF_PYTHON = [
    *in_file(
        "aner_db/sources/identity/lookalikes.py",
        {"test_keys_that_only_unicode_calls_alike_stay_in_doubt": [never("is_kept", after="if ")]},
    ),
    *in_file(
        "aner_db/cli/splitting.py",
        {"test_a_check_that_ignored_part_of_its_command_is_doubtful": [swap("arguments.doubts", "()")]},
    ),
    *in_file(
        "aner_db/data/loading.py",
        {
            _LOADING: [swap("tuple(doubts)", "()")],
            _DIVIDED + "[id]": [never('sources.warn_of_lookalikes(keys, "ids")')],
        },
    ),
    *in_file(
        "aner_db/data/view.py",
        {
            _LATE: [swap("*raised", "*()")],
            _LOADING: [
                always('doubt.check != "shared_groups"'),
                cut('"shared_groups", ', before='"time_order"'),
            ],
            "test_a_doubt_about_ids_outlasts_new_groups": [
                never('doubt.check != "shared_groups"'),
                swap('("shared_rows", ', '("", '),
            ],
        },
    ),
    *in_file(
        "aner_db/splits/saving.py",
        {
            _LATE: [swap("*context.doubts", "*()")],
            "test_a_second_extension_of_one_split_names_the_first": [swap("*raised", "*()")],
        },
    ),
    *in_file("aner_db/splits/reopening.py", {_LOADING: [swap("contents.doubts", "()")]}),
    *in_file(
        "aner_db/splits/stored.py",
        {
            _LOADING: [never("doubt.check")],
            "test_a_doubt_about_an_extension_does_not_pass_to_its_parts": [always("doubt.check")],
        },
    ),
    *in_file(
        "aner_db/store/splits.py",
        {_LATE: [swap("in self.contents.doubts", "in self.contents.doubts if not is_stored")]},
    ),
    *in_file("aner_db/store/remarks.py", {_LATE: [always("said not in stored")]}),
    *in_file(
        "aner_db/store/histories.py",
        {
            _GUARDED: [swap("rows.doubts", "()")],
            _TUNED + "[selected]": [swap('doubts[line["uid"]]', "()")],
            _AGAIN: [swap("doubts +=", "_ =")],
            _SCORES: [no_call("use_messages.warn_of_changed_scores")],
        },
    ),
    *in_file(
        "aner_db/store/use_messages.py",
        {
            _AGAIN: [no_call("_warn_of_retest", after="    "), no_call("_warn_of_replay", after="    ")],
            _TUNED + "[selected]": [no_call("_warn_of_selection_elsewhere", after="    ")],
            "test_what_cannot_be_compared_is_refused_or_warned_of": [
                no_call("Comparer(session).warn_of_blind_spots")
            ],
        },
    ),
    *in_file(
        "aner_db/history/row_bytes.py",
        {
            _TUNED + "[selected]": [
                swap("seen.doubts", "()"),
                swap('entry.optional("remarks", []).items()', "()"),
            ],
            "test_keys_that_look_alike_stay_in_a_restored_history": [never("bool(types.any())")],
        },
    ),
    *in_file(
        "aner_db/store/row_sets.py",
        {_DIVIDED + "[groups]": [never("annotation.may_look_alike")]},
    ),
    *in_file(
        "aner_db/sklearn/guarded.py",
        {
            _GUARDED: [
                swap("self._record_fit(fitted_on, doubts)", "self._record_fit(fitted_on, ())"),
                no_call("check_index", before="values"),
                swap("self._record_fit(view, doubts,", "self._record_fit(view, (),"),
            ],
        },
    ),
    *in_file(
        "aner_db/history/recorder.py",
        {"test_guarded_keeps_the_doubts_of_its_view": [swap("*self.seen.doubts", "*()")]},
    ),
    *in_file(
        "aner_db/audits/given.py",
        {
            _LOADING: [swap("(*blind, *carried)", "blind")],
            _BLIND: [swap("(*blind, *carried)", "carried")],
            _LONE: [cut("*of_keys, ")],
        },
    ),
]

BREAKS = [*_OF_SQL, *_OF_PYTHON]
