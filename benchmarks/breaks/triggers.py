"""Breaks of what makes the database refuse a statement by itself."""

import re

from breaks.notation import ROOT, Break, cut, in_file, never, no_lines, swap

_FILE = "sql/triggers.sql"
_FINISHED = "test_nothing_can_be_added_to_what_is_finished"
_UNFINISHED = "test_nothing_can_refer_to_what_is_unfinished"
_APPEND_ONLY = "test_no_table_can_be_changed_emptied_or_repeated"
_NESTING = "test_the_nesting_of_splits_is_guarded_and_audited"
_RETIRED = "test_a_retired_name_is_free_and_its_holder_keeps_its_record"

# A trigger that is missing here makes a stale break.
_TEST_OF_TRIGGER = {
    "row_sets_are_whole": _FINISHED,
    "annotation_values_are_whole": _FINISHED,
    "annotation_rows_are_whole": _FINISHED,
    "keyed_sets_are_finished": "test_ids_must_cover_a_dataset_too",
    "parts_divide_their_split": "test_parts_must_divide_their_split",
    "nested_splits_stay_inside": _NESTING,
    "proofs_hold": "test_a_leaking_use_is_refused",
    "time_proofs_hold": "test_a_test_of_the_past_has_no_proof",
    "uses_do_not_leak": "test_a_leaking_use_is_refused",
    "releases_free_only_their_rows": "test_a_release_cannot_free_more_than_its_rows",
    "splits_have_a_free_name": _RETIRED,
    "histories_have_a_free_name": _RETIRED,
    "remarks_have_a_subject": _FINISHED,
    "metrics_have_a_use": _FINISHED,
    "loads_are_distinct": _FINISHED,
}


def _without_each_trigger() -> list[Break]:
    triggers = re.finditer(r"CREATE TRIGGER (\w+).*?;\n", (ROOT / _FILE).read_text("utf-8"), re.DOTALL)
    return [Break(_FILE, found[0], "", _TEST_OF_TRIGGER.get(found[1], "")) for found in triggers]


BREAKS = [
    *_without_each_trigger(),
    *in_file(
        _FILE,
        {
            _FINISHED: [
                no_lines("row_faults('changed')"),
                never("kind <> 'retired'"),
            ],
            _UNFINISHED: [swap("WHERE", "WHERE false AND", after="FROM changed ")],
            "test_parts_go_in_one_statement": [no_lines("layout_faults('changed', 'changed_parts')")],
            "test_parts_must_divide_their_split": [
                no_lines("misplaced_rows('changed', 'changed_parts')"),
                no_lines("divided_keys('apart')"),
                swap("AND is_apart", "AND NOT is_apart"),
            ],
            "test_only_the_keys_that_a_plan_claims_bind_it": [cut(" AND is_apart")],
            "test_a_split_needs_labels_for_all_its_rows": [no_lines("cover_faults('class_columns')")],
            _NESTING: [
                no_lines("enclosure_faults('added')"),
                no_lines("added", before=" ANTI JOIN splits"),
                no_lines("added", before=" JOIN splits ON"),
            ],
            "test_a_leaking_use_is_refused": [
                no_lines("breaches('claimed')"),
                no_lines("step_faults('changed_steps')"),
                no_lines("rival_uses('changed_steps')"),
                swap("step >= first_step", "step > first_step"),
            ],
            "test_a_leak_cannot_hide_before_a_sound_use_in_one_statement": [
                swap("min(step) AS first_step", "max(step) AS first_step")
            ],
            "test_a_proof_needs_two_stored_keyed_sets": [no_lines("claimed", before=" ANTI JOIN")],
            "test_a_proof_holds_only_for_its_own_pair": [
                cut(" AND p.seen_id = a"),
                cut("p.held_out_id = b AND "),
            ],
            _RETIRED: [swap("live('splits')", "splits"), swap("live('histories')", "histories")],
            _APPEND_ONLY: [cut("count(*) > 1 OR ", before=what) for what in ("kind <>", "held_out_id")],
        },
    ),
    *in_file(
        "aner_db/store/schema.py",
        {
            _APPEND_ONLY: [
                swap('("update", "delete")', '("update",)'),
                swap('("update", "delete")', '("delete",)'),
                swap("own_tables():", "own_tables()[:-1]:"),
                swap("own_tables():", "own_tables()[1:]:"),
            ]
        },
    ),
    *in_file(
        "sql/tables.sql",
        {
            _APPEND_ONLY: [
                cut(",\n    PRIMARY KEY (held_out_id, seen_id, rule)"),
                cut(",\n    PRIMARY KEY (split_id, outer_uid, outer_part)"),
            ],
            "test_a_remark_of_an_unknown_kind_is_refused": [
                cut(" CHECK (kind IN ('doubt', 'retired', 'search', 'advice', 'made'))")
            ],
        },
    ),
]
