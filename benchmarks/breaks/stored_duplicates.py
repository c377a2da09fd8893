"""Breaks of the key "duplicates", of stored searches, and of the report's table of leakage."""

from breaks.notation import always, cut, in_file, never, no_call, no_lines, skip, swap

_SAME = "test_the_key_is_compared_only_with_that_of_the_same_search"
_KEPT = "test_a_split_keeps_what_was_found"
_LEARNS = "test_a_history_keeps_its_search_until_it_learns_more"
_READS = "test_a_history_reads_files_and_live_sources_and_says_what_it_could_not"
_GUARDS = "test_a_history_guards_the_key"
_SHARED = "test_a_key_that_may_be_shared_proves_nothing"
_NOT_SEARCHED = "test_an_extension_keeps_copies_together_though_its_split_was_not_searched"
_TABLE = "test_the_table_of_leakage"
_TROUBLE = "test_the_table_proves_nothing_that_failed_or_is_in_doubt"

BREAKS = [
    *in_file(
        "sql/audits/2_overlap.sql",
        {_SAME: [always("k.annotation_id = key.annotation_id"), cut(" || of_kind(b_all, 'duplicates')")]},
    ),
    *in_file(
        "sql/audits/5_splits.sql",
        {
            _KEPT: [no_lines("searched_rows('audited')")],
            "test_a_reopened_split_has_the_key_and_an_audit_guards_it": [
                swap("is_grouping(kind)", "kind = 'group'", before=" AND (is_apart")
            ],
        },
    ),
    *in_file(
        "sql/queries/audits.sql",
        {
            _SHARED: [always("claims(rules, 'apart', 'duplicates')")],
            _LEARNS: [always("(steps.uid, fingerprint) IN (SELECT (uid, fingerprint) FROM searched)")],
            _GUARDS: [swap("first_of_kind(a_all, 'duplicates') =", "0 <")],
        },
    ),
    *in_file(
        "sql/queries/histories.sql",
        {
            "test_a_test_that_is_like_learnt_rows_is_refused": [
                cut(", 'selection'", after="'preprocessing', 'cv'")
            ]
        },
    ),
    *in_file(
        "aner_db/audits/hiding.py",
        {
            "test_a_column_of_roles_hides_duplicates": [never("row_count > 2 * value_count")],
            "test_a_column_of_folds_hides_duplicates_unless_the_parts_share_one": [
                swap("value_count <= MOST_MARKS", "value_count == 1"),
                always("a.isdisjoint(b)"),
            ],
        },
    ),
    *in_file(
        "aner_db/audits/duplicates.py",
        {"test_check_folds_finds_them_between_any_two": [skip("is_hit[found.rows] = True")]},
    ),
    *in_file(
        "aner_db/audits/given.py",
        {
            "test_a_hidden_duplicate_outweighs_the_checks_that_passed": [
                never("search.gap", before=" else []")
            ]
        },
    ),
    *in_file(
        "aner_db/audits/stored.py",
        {
            _KEPT: [no_call("keep_search")],
            "test_a_read_only_registry_shows_a_search_and_keeps_nothing": [never("search and search.hits")],
        },
    ),
    *in_file(
        "aner_db/audits/stored_duplicates.py",
        {
            "test_a_registry_is_clean_only_if_all_was_searched": [always("len(complete) >= subjects")],
            "test_a_row_number_hides_duplicates_of_a_stored_split": [cut("not search.gap and ")],
            _LEARNS: [never("subject[1] not in found.searched")],
        },
    ),
    *in_file(
        "aner_db/history/searching.py",
        {
            "test_a_test_that_is_like_learnt_rows_is_refused": [never("found.hits", before=":")],
            _READS: [swap("alive_source(rows.source_sha256)", "None"), swap("uses[0].files", "()")],
        },
    ),
    *in_file(
        "aner_db/splits/grown_table.py",
        {
            "test_an_extension_needs_each_search_of_its_split": [
                swap("search.criterion not in searched", "not searched")
            ],
            _NOT_SEARCHED: [
                always("keys", before=" else None"),
                cut(".difference(shared_names(split.header.rules))"),
            ],
            "test_an_extension_of_a_split_that_ignores_its_groups_ignores_them_too": [
                never("keys", before=" else None")
            ],
        },
    ),
    *in_file("aner_db/splits/extension.py", {_NOT_SEARCHED: [no_call("one_out.require_whole_groups")]}),
    *in_file(
        "aner_db/records/searches.py",
        {"test_a_grown_table_has_its_own_matrix_of_vectors": [swap(r"matrix=\w+", "matrix")]},
    ),
    *in_file(
        "aner_db/data/keys.py",
        {
            "test_a_column_of_that_name_is_a_key_like_any_other": [
                never("len({key.name for key in keys}) < len(keys)")
            ]
        },
    ),
    *in_file(
        "aner_db/report/leakage.py",
        {
            _TABLE: [always("history.preprocessings"), cut(" and key.report.name != DUPLICATES")],
            _TROUBLE: [
                never("fault.check in checks"),
                never("doubt.check in checks"),
                never("subject.shared_groups"),
                never('not history.line["fits"]'),
                never("fault.check in _OF_THE_RECORD"),
            ],
        },
    ),
    *in_file(
        "aner_db/report/failed_searches.py",
        {
            "test_a_history_that_scored_the_rows_of_a_failed_search_is_in_doubt": [
                no_call("doubts.append"),
                never("use.purpose not in _SCORING"),
                never("rows.source_sha256 != source"),
                never("_is_cleared(use.seen, search.by)"),
                swap("np.isin(alike, rows.row_ids())", "alike"),
            ]
        },
    ),
    *in_file(
        "aner_db/cli/similar.py",
        {
            "test_flags_for_duplicates_that_would_be_ignored": [
                never("way is None or flag not in _WAYS[way][1]")
            ]
        },
    ),
]
