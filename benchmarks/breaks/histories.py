"""Breaks of the rules of histories, and of what records uses in them."""

import re

from breaks.notation import ROOT, Break, always, cut, in_file, never, no_call, no_lines, skip, swap

_FILE = "sql/audits/6_histories.sql"
_EVERY_CELL = "test_every_cell_after_reopening_the_registry[row]"
_LEAKING = "test_a_leaking_use_is_refused"
_CHILD = "test_a_child_inherits_what_its_parents_saw"
_BYTES = "test_a_history_travels_as_bytes_and_forgets_nothing"
_SAME_KEY = "test_the_same_key_gives_the_same_use"
_RENAMED = "test_a_key_stands_for_its_rows_and_keys_whatever_their_names"


def _without_the_first_rival_of_each_purpose() -> list[Break]:
    lines = re.finditer(r"(    \('\w+', +\d, \[.*\], +\[)'\w+', ", (ROOT / _FILE).read_text("utf-8"))
    found = [Break(_FILE, line[0], line[1], _EVERY_CELL) for line in lines]
    return found or [Break(_FILE, "the table of purposes", "", "")]  # which is stale


BREAKS = [
    *_without_the_first_rival_of_each_purpose(),
    *in_file(
        _FILE,
        {
            "test_a_use_is_checked_against_every_earlier_one": [
                swap("earlier.step < later.step", "earlier.step = later.step - 1"),
                cut(" OR earlier.inherited_from IS NULL"),
            ],
            "test_an_inherited_use_binds_a_later_one": [cut("later.inherited_from IS NULL OR ")],
            _CHILD: [always("later.inherited_from IS NULL OR earlier.inherited_from IS NULL")],
            _LEAKING: [swap("IS NOT TRUE", "IS FALSE", after="role) "), never("max(step) <> count(*)")],
            "test_one_declared_role_vouches_for_nothing": [swap("AND", "OR", after="later.role_declared ")],
            "test_a_planted_fault_outside_the_splits[SET keyed_set_id]": [no_lines("breaches('rivals')")],
            "test_a_planted_fault_outside_the_splits[DELETE]": [
                no_lines("step_faults(steps)", after="FROM ")
            ],
            "test_a_planted_fault_outside_the_splits[model-fingerprints]": [
                no_lines("storage_faults('owners')")
            ],
            "test_a_test_counts_once_for_the_history_that_made_it": [
                cut("DISTINCT ", before="uid) FILTER (purpose = 'test')"),
                swap("histories.uid, inherited_from_uid", "histories.uid, NULL"),
            ],
            "test_test_uses_finds_an_overlap_wherever_it_is": [
                swap("count(DISTINCT uid) FILTER (purpose = 'fit')", "0")
            ],
        },
    ),
    *in_file(
        "sql/queries/row_sets.sql",
        {
            _RENAMED: [
                swap("(row_set_id, namespace, terms,", "(namespace, terms,"),
                swap("(row_set_id, namespace, terms,", "(row_set_id, terms,"),
                swap("(k.kind, k.annotation_id)", "k.kind"),
                swap("(k.kind, k.annotation_id)", "k"),
            ]
        },
    ),
    *in_file(
        "aner_db/store/histories.py",
        {
            _BYTES: [skip("self._require_prefix(uses)"), never("identity.uid not in (None, uid)")],
            "test_a_key_does_not_hide_a_new_score": [skip("self.replayed.append(line)")],
            _SAME_KEY: [cut(" or by_key.get(use.rerun_key)")],
            _RENAMED: [always('(line["purpose"], line["role"]) == (use.purpose, use.seen.role)')],
        },
    ),
    *in_file(
        "aner_db/history/recorder.py",
        {"test_a_test_counts_once_for_the_history_that_made_it": [cut(", inherited_from_uid=parent.uid")]},
    ),
    *in_file(
        "aner_db/history/history_bytes.py",
        {"test_a_test_counts_once_for_the_history_that_made_it": [swap("use.inherited_from_uid", "None")]},
    ),
    *in_file(
        "aner_db/history/row_bytes.py",
        {
            "test_a_history_compares_key_by_key_and_its_bytes_keep_the_names": [
                swap("name", "name.upper()", after='"name": ', before=",")
            ],
            "test_a_term_of_a_later_release_is_not_dropped": [cut(", terms", after="namespace")],
        },
    ),
    *in_file(
        "aner_db/history/exposure.py",
        {
            "test_a_score_is_not_compared_where_rows_of_both_sources_lack_the_key": [
                never("key.is_partial and other.is_partial"),
                swap("key.is_partial and", "key.is_partial or"),
                always("key.name not in shared_names(a.terms)"),
                always("key.name == other.name"),
            ]
        },
    ),
    *in_file(
        "aner_db/classifiers/model.py",
        {
            "test_validation_rows_cannot_come_back_as_test": [
                skip('intents.append(Intent("selection", validation.seen()))')
            ],
            "test_a_standardizer_fitted_on_the_test_rows_is_a_leak": [no_call("intents.insert")],
            "test_bad_data_is_refused_before_anything_is_recorded": [always("earlier.order == order")],
        },
    ),
]
