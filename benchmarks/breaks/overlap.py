"""Breaks of how two sets of rows are compared."""

from breaks.notation import always, cut, in_file, never, no_call, no_lines, swap

_ACROSS = "test_shared_ids_and_groups_across_sources"
_NAMESPACE = "test_keys_compare_only_within_a_namespace"
_INCOMPARABLE = "test_what_cannot_be_compared_is_not_passed"
_BY_NAME = "test_a_history_compares_key_by_key_and_its_bytes_keep_the_names"

BREAKS = [
    *in_file(
        "sql/audits/1_basics.sql",
        {
            "test_keys_of_a_delimited_file_match_any_key_with_their_text": [
                cut(" OR b = 2"),
                cut(" OR a = 2"),
            ],
            "test_keys_that_only_look_alike_are_distinct_but_warn": [always("a = b OR a = 2 OR b = 2")],
        },
    ),
    *in_file(
        "sql/audits/2_overlap.sql",
        {
            "test_a_single_key_is_not_taken_for_the_first_of_several": [
                cut(" AND len(of_kind(other, key.kind)) = 1")
            ],
            _ACROSS: [
                never("same_source OR same_namespace", after="'group', "),
                never("same_namespace AND a_keys <> b_keys"),
                swap("same_source OR same_namespace", "same_source", after="'group', "),
                cut(" WHERE same_source", after="(FROM sides(pairs)"),
            ],
            _NAMESPACE: [
                always("same_source OR same_namespace", after="'group', "),
                swap("same_source OR same_namespace", "same_namespace", after="'group', "),
                cut("same_namespace AND ", before="a_keys <> b_keys"),
            ],
            "test_groups_are_traced_whatever_their_codes_on_each_side": [
                always("has_row(code_bits, x.code)"),
                always("has_row(code_bits, r.code)"),
                always("x.code >> 6 = code_word"),
                always("r.code >> 6 = code_word"),
                swap("y.code >> 6", "code_word"),
            ],
            "test_ids_are_compared_within_one_source_too": [
                swap("a_keys <> b_keys", "NOT same_source", after="same_namespace AND ")
            ],
            "test_a_shared_row_is_found_across_independent_loads": [
                never("same_source", after="(FROM sides(pairs) WHERE ")
            ],
            "test_a_use_cannot_shed_its_groups_or_split_one": [never("a_keys = b_keys", after="held WHERE ")],
            _INCOMPARABLE: [
                swap("counterpart(x, a_named, b_named) IS NULL", "false"),
                swap("counterpart(y, b_named, a_named) IS NULL", "false"),
                never("(same_source OR same_namespace)"),
                never("same_namespace AND NOT same_source"),
                cut(" AND NOT same_source"),
                cut(" OR NOT types_match(x.type, y.type)"),
                cut("x.text <> y.text OR "),
            ],
            _BY_NAME: [
                never("k.name = key.name"),
                always("k.name = key.name"),
                cut("len(of_kind(own, key.kind)) = 1 AND "),
            ],
            "test_single_keys_compare_whatever_their_names": [never("len(of_kind(own, key.kind)) = 1")],
            "test_test_uses_finds_an_overlap_wherever_it_is": [
                no_lines("touched_rows('undecided')"),
                always("(x.bits & y.bits) <> 0"),
            ],
            "test_a_leaking_use_is_refused": [no_lines("touched_rows(pairs)", after="FROM ")],
            "test_a_use_without_the_groups_of_its_history_is_refused": [
                no_lines("mismatches(pairs)", after="FROM ")
            ],
        },
    ),
    *in_file("aner_db/audits/given_parts.py", {_NAMESPACE: [never("blind", after="note=excuse) if ")]}),
    *in_file(
        "aner_db/audits/given.py",
        {
            "test_a_shared_row_is_found_across_independent_loads": [
                swap("combinations(ids, 2)", "list(combinations(ids, 2))[:1]")
            ],
            _INCOMPARABLE: [
                no_call("comparer.require_comparable"),
                swap("if all(", "if any(", before="views[name]"),
            ],
        },
    ),
]
