"""Breaks of the rules of views, plans, nested splits and extensions."""

from breaks.notation import always, cut, in_file, never, no_call, no_lines, skip, swap

_HELD_OUT = "test_held_out_roles_survive_every_operation"
_RULES = "test_a_plan_that_breaks_its_rules_is_refused"
_CLAIMED = "test_only_the_keys_that_a_plan_claims_bind_it"
_NESTING = "test_the_nesting_of_splits_is_guarded_and_audited"
_FENCES = "test_only_an_extension_is_kept_from_the_keys_of_what_is_held_out_around_it"
_NESTED = "test_a_nested_split_cannot_take_in_what_is_held_out_around_it"
_INNER = "test_inner_folds_that_take_the_new_test_rows_of_the_outer_split"
_SECOND = "test_a_second_extension_of_one_split_names_the_first"
_IN_ORDER = "test_extending_the_outer_split_and_the_inner_by_its_part_is_silent"
_POSTPONED = "test_a_private_registry_starts_only_when_it_is_asked_something"

_OF_SQL = [
    *in_file("sql/audits/1_basics.sql", {_CLAIMED: [swap("subject::VARCHAR", "(rules[-1]).about")]}),
    *in_file(
        "sql/audits/4_parts.sql",
        {
            "test_parts_must_divide_their_split": [
                never("placed <> if(is_open, placed & whole, whole)"),
                never("sum(if(is_part, bit_count(bits), 0)) <> bit_count(placed)"),
                never("min(row_set_id) <> max(row_set_id)"),
            ],
            "test_a_part_cannot_reach_outside_the_eligible_rows": [swap("eligible::INTEGER", "1")],
            "test_each_division_keeps_groups_and_classes_by_itself": [
                swap("division", "0 AS division", before=", row_set_id, annotation_id, code_word"),
            ],
        },
    ),
    *in_file(
        "sql/audits/5_splits.sql",
        {
            "test_each_requested_part_comes_once_and_no_other": [
                cut("count(*) > 1 OR "),
                swap("declared FULL JOIN", "declared LEFT JOIN"),
            ],
            "test_parts_go_in_one_statement": [swap("declared FULL JOIN", "declared RIGHT JOIN")],
            "test_a_fold_with_the_wrong_role": [cut(" AND p.role = declared.role")],
            "test_a_planted_fault[SET division]": [cut("p.division = declared.division AND ")],
            "test_a_part_cannot_shed_its_groups_to_split_one": [swap("p.keys", "s.keys")],
            "test_a_part_cannot_come_from_another_source": [swap("p.source_id", "s.source_id")],
            "test_a_planted_fault[SET namespace]": [swap("p.namespace", "s.namespace")],
            _RULES + "[left_out holds]": [never("claims(rules, 'coverage', NULL)", after="'left_out' AND ")],
            "test_rows_that_are_left_out": [
                always("claims(rules, 'coverage', NULL)", after="'left_out' AND ")
            ],
            _RULES + "[rule luck]": [
                swap("claim.rule IN ('coverage', 'leaves_out', 'may_share')", "claim.about IS NULL")
            ],
            _RULES + "[rule apart]": [swap("n.name", "claim.about", after="'group' THEN 'apart ' || ")],
            _RULES + "[rule classes]": [
                swap("WHEN 'group' THEN 'apart '", "WHEN 'group' THEN claim.rule || ' '")
            ],
            "test_folds_with_their_own_train_parts": [
                swap("lambda p: p.division", "lambda p: 0"),
            ],
            _CLAIMED: [
                cut(" WHERE role <> 'left_out'", before="\n"),
                always("claims(rules, 'apart', name)"),
                swap("grouped WHERE is_apart", "grouped"),
            ],
            "test_a_row_moved_away_from_its_group": [
                swap("grouped WHERE is_apart", "grouped WHERE false"),
                no_lines("divided_keys('grouped')"),
            ],
            "test_a_row_in_two_parts": [swap("times > 1", "times > 2")],
            "test_a_lost_row": [no_lines("misplaced_rows('audited', 'audited_parts')")],
            "test_a_planted_fault[train is stored 2]": [
                no_lines("layout_faults('audited', 'audited_parts')")
            ],
            "test_a_planted_fault[parts do not match]": [never("fingerprint IS DISTINCT FROM of_parts")],
            "test_a_planted_fault[past the end]": [no_lines("storage_faults('owners')")],
            "test_a_class_lost_from_a_part": [no_lines("class_columns", after="NULL, annotation_id FROM ")],
            "test_two_groups_swapped_between_parts_keep_all_counts_but_not_their_fingerprints": [
                no_lines("audited_parts", after="NULL FROM ")
            ],
            "test_keys_or_labels_of_another_source": [no_lines("cover_faults('class_columns')")],
            "test_several_strata_are_each_checked": [
                never("claims(rules, 'classes', name)"),
                always("claims(rules, 'classes', name)"),
                swap("c.kind <> 'weight'", "c.kind = 'label'"),
                no_lines("absent_classes('classed')"),
            ],
            "test_a_split_by_a_column_names_a_class_that_a_part_lacks": [
                swap("c.kind <> 'weight'", "c.kind = 'stratum'")
            ],
            "test_each_division_keeps_groups_and_classes_by_itself": [
                cut("role <> 'left_out' AND ", before="c.kind")
            ],
            "test_two_sides_cannot_escape_comparison_by_lying_in_two_divisions": [
                never("min(division) <> max(division)")
            ],
            _NESTING: [never("link = 'row'")],
            _FENCES: [
                never("link = 'id'"),
                cut(" OR keeps_groups AND NOT a_shares"),
                always("keeps_groups", after="OR "),
                cut("is_extension AND "),
            ],
        },
    ),
    *in_file(
        "sql/queries/splits.sql",
        {
            "test_rows_and_groups_that_were_dropped_come_back_in_their_old_part": [
                never("extends_id IS NOT NULL", after="USING (split_id) WHERE ")
            ],
            _SECOND: [never("root = own_root")],
            _INNER + "[True]": [swap("= (own_root, root, ", "= (-1, root, ")],
            _INNER + "[False]": [swap("= (root, own_root)", "= (root, -1)")],
            _IN_ORDER: [
                always("root = own_root"),
                swap("root, part_name(fold, role))", "root, outer_part)"),
            ],
            _NESTED: [cut(" AND part_name(fold, role) = part")],
        },
    ),
]

_OF_PYTHON = [
    *in_file(
        "aner_db/data/context.py",
        {
            "test_a_registry_moved_with_its_data_finds_it_and_notices_a_change": [
                never("source.sha256 != sha256")
            ],
        },
    ),
    *in_file(
        "aner_db/data/view.py",
        {
            _HELD_OUT: [skip('self.refuse_held_out("trained on")'), swap("in HELD_OUT", '== "test"')],
        },
    ),
    *in_file("aner_db/data/per_row.py", {"test_bad_requests": [never("len(repeated)")]}),
    *in_file("aner_db/data/standardizer.py", {_HELD_OUT: [no_call("view.refuse_held_out")]}),
    *in_file(
        "aner_db/splits/eligible.py",
        {
            _HELD_OUT: [no_call("view.refuse_held_out")],
            "test_mnist_has_one_test_source": [never("holds_out_test and view.context.test_is_separate")],
            "test_true_is_never_weakened": [never("self._is_aware and not groups")],
            "test_a_row_moved_away_from_its_group": [swap("return (*apart, ", "return (*(), ")],
        },
    ),
    *in_file("aner_db/splits/request.py", {"test_a_class_lost_from_a_part": [cut(", *every_class")]}),
    *in_file(
        "aner_db/splits/saving.py",
        {
            "test_the_same_parts_with_other_keys_are_another_split": [
                swap("for annotation in firsts", "for annotation in ()")
            ],
            "test_several_strata_are_each_checked": [swap("for named in others", "for named in ()")],
            _NESTED: [swap("context.enclosures", "()")],
        },
    ),
    *in_file("aner_db/splits/stored.py", {_NESTED: [swap("*context.enclosures", "*()")]}),
    *in_file("aner_db/splits/leaks.py", {"test_adopt": [never("len(divided)", after="if ")]}),
    *in_file(
        "aner_db/splits/known_rows.py",
        {
            "test_a_group_that_would_span_two_parts_is_refused": [
                swap("np.flatnonzero(lowest < highest)", "()")
            ],
            "test_rows_and_groups_that_were_dropped_come_back_in_their_old_part": [
                never("grown.apart", after="bound if ")
            ],
            "test_a_renamed_group_is_followed_through_its_known_ids": [
                never("(chains := eligible.chains) is not None")
            ],
            _NESTED: [
                no_call("_refuse_held_out_rows", before="comparer, name"),
                never("group_aware", after="touched if "),
            ],
            "test_what_would_hide_old_rows_is_refused": [
                no_call("comparer.require_comparable"),
                never("lookalikes", after="if "),
            ],
        },
    ),
    *in_file(
        "aner_db/splits/grown_table.py",
        {
            "test_what_would_hide_old_rows_is_refused": [
                never("old.context.namespace != grown.context.namespace")
            ],
        },
    ),
    *in_file(
        "aner_db/splits/extension.py",
        {
            "test_rows_that_are_left_out": [never("header.algorithm not in _WAYS")],
            _SECOND: [no_call("doubt_other_extensions", before="known")],
        },
    ),
    *in_file(
        "aner_db/splits/relatives.py",
        {
            "test_folds_that_are_extended_twice": [never("own == theirs", before=":")],
            _IN_ORDER: [always("own == theirs", before=" else")],
        },
    ),
    *in_file(
        "aner_db/store/splits.py",
        {
            "test_swapped_roles_are_not_read_back": [never("parts_fingerprint(parts) != header.fingerprint")],
            "test_a_name_keeps_its_meaning": [
                swap("_require_same(read_header(session, SplitName(asked.name, uid))[1], asked)", "asked")
            ],
            "test_a_retired_name_is_free_and_its_holder_keeps_its_record": [always("uid not in found")],
            _POSTPONED: [
                swap("_require_same(answers[0], self.header)", "answers[0]"),
                never("not self.named and h.request == self.header.request"),
                no_call("waiting.append", before="replace(saving"),
            ],
        },
    ),
    *in_file(
        "aner_db/store/database.py",
        {
            _POSTPONED: [
                always('self.kind != "private"'),
                never("self._postponed", after="if "),
                always("engine.connection is None"),
            ]
        },
    ),
]

BREAKS = [*_OF_SQL, *_OF_PYTHON]
