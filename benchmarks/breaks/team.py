"""Breaks of retiring, merging, publishing and verifying, and of compressed arrays."""

from breaks.notation import always, cut, in_file, never, no_call, skip, swap

_HIDES_NOTHING = "test_retiring_frees_the_names_and_hides_nothing"
_NUMBERED = "test_create_false_and_new_history"
_PREFIX = "test_a_name_that_means_two_things_needs_a_prefix"
_DIVERGED = "test_a_history_that_has_diverged_needs_a_prefix_and_counts_once"
_AGREE = "test_two_copies_of_one_record_must_agree"
_BRANCHES = "test_two_git_branches_publish_and_merge_without_a_conflict"
_PRIVATE = "test_doubts_and_expressions_that_quote_keys_are_not_published"
_NEVER_AWAY = "test_publishing_never_takes_a_use_away"
_MALFORMED = "test_a_malformed_split_is_refused"
_PLACED = "test_an_edit_is_placed"
_LIMIT = "test_a_folder_past_a_limit_is_refused"
_FEW_BYTES = "test_a_few_bytes_cannot_claim_much_memory_or_many_files"
_MEMBERSHIP = "test_a_forged_membership_is_found"
_SEED = "test_a_forged_seed_or_setting_is_found_and_not_merged"
_CLAIMED = "test_a_key_must_come_from_the_column_that_is_claimed"
_NO_DATA = "test_without_the_data_it_says_what_it_could_not_check"
_RELEASE = "test_uses_after_a_release_are_not_passed_without_their_ids"

BREAKS = [
    *in_file(
        "sql/views.sql",
        {_HIDES_NOTHING: [swap("titled('splits')", "live('splits')", before=" ON split_id = subject")]},
    ),
    *in_file(
        "aner_db/report/templates/report.html",
        {"test_the_report_lists_what_was_retired_and_why": [cut('{% include "retired.html" %}')]},
    ),
    *in_file(
        "aner_db/store/histories.py",
        {
            "test_a_parent_by_a_name_that_was_ever_retired_is_refused": [never("as_parent", after="if ")],
            "test_live_objects_and_checkpoints_follow_the_id": [never("restoring", before=" else ()")],
            _NUMBERED: [swap("max(numbers, default=0)", "len(numbers)")],
        },
    ),
    *in_file("aner_db/history/recorder.py", {_NUMBERED: [never("not create")]}),
    *in_file(
        "aner_db/store/merging.py",
        {
            "test_a_merge_goes_through_the_triggers_and_a_failed_one_changes_nothing": [
                never("steps[-1].step != len(steps)")
            ],
            "test_a_split_that_both_made_is_one_and_a_second_merge_adds_nothing": [
                cut(", *self._earlier_times()")
            ],
            _PREFIX: [
                never("(noun, name) in taken"),
                swap("self._view_name(use)", "use.seen.view_name"),
            ],
            _DIVERGED: [always("apart is None"), never("first in self._forks")],
            _AGREE: [
                skip("self._require_same(header)"),
                skip("self._require_same_uses()"),
                swap("!= value", "is None"),
            ],
            _BRANCHES: [never("claims[noun, name] > 1")],
        },
    ),
    *in_file(
        "aner_db/sharing/public.py",
        {
            _PRIVATE: [
                swap("next(known, _OTHER_DOUBT)", "remark.detail"),
                never("value in written"),
            ],
            "test_no_file_holds_a_key_a_label_a_value_or_a_path": [
                swap("hidden_name(source_sha256, name)", "name"),
            ],
            _NEVER_AWAY: [swap('== "retired"', '!= "made"')],
        },
    ),
    *in_file(
        "aner_db/sharing/publishing.py",
        {
            "test_an_altered_file_is_not_overwritten": [never("published.edits", before=":")],
            _NEVER_AWAY: [swap("return adds", "return True"), never("not theirs <= ours")],
            "test_what_cannot_be_published_writes_nothing": [swap("if unknown :=", "if False and")],
        },
    ),
    *in_file(
        "aner_db/sharing/folder.py",
        {
            "test_any_name_gives_a_file_in_the_folder": [swap('"[^a-z0-9]+"', '"[/]+"')],
            "test_no_path_leads_out_of_the_folder": [swap("path.lstat()", "path.stat()")],
            _LIMIT: [
                no_call("self._limits.require", before=f'"{n}"') for n in ("line_bytes", "tensor_elements")
            ],
            _FEW_BYTES: [never("len(names) > MOST_FILES")],
        },
    ),
    *in_file(
        "aner_db/sharing/row_text.py",
        {
            _MALFORMED: [always("end <= source_rows"), always("(firsts[1:] > lasts[:-1]).all()")],
            _FEW_BYTES: [swap("self._words * 64", "0")],
        },
    ),
    *in_file(
        "aner_db/sharing/reading.py",
        {
            _MALFORMED: [
                cut("public.TABLE_OPTIONS"),
                swap("choice(CATALOGUE_LABELS)", "name()"),
                always("may_be_partial", before=","),
                always("is_sound", before=","),
                swap("> FORMAT", "> 99"),
            ],
            "test_a_partial_key_cannot_leave_out_rows_that_have_it": [always("not hides_rows")],
            "test_a_use_cannot_be_there_twice": [always("are_distinct", before=",")],
            _PLACED: [
                never('checksum(content) != document["checksum"].sha256()'),
                never('use_checksum(entry.value, of_view.value) != entry["checksum"].value'),
                never('entry["step"].value != step'),
                never('parts_fingerprint(parts) != document["fingerprint"].sha256()'),
                no_call("self._edits.append", before='f"the rows of'),
            ],
            _LIMIT: [
                no_call("self._limits.require", before=f'"{n}"') for n in ("source_rows", "scoring_units")
            ],
        },
    ),
    *in_file(
        "aner_db/sharing/cross_checks.py",
        {
            _MEMBERSHIP: [never("parts[part].fingerprint != view.keyed.row_set.fingerprint")],
            "test_a_parent_cannot_lose_a_use_that_its_heir_has": [
                never("(use.inherited_from_uid, use.uid) not in steps")
            ],
            "test_a_split_must_have_a_place_among_the_others": [
                never("(uid, name) not in parts"),
                never("split.header.extends.uid not in by_uid"),
            ],
        },
    ),
    *in_file(
        "aner_db/sharing/replanning.py",
        {
            _MEMBERSHIP: [never("theirs.fingerprint != rows.fingerprint")],
            _SEED: [cut(', "rules"', after='"layout"'), never("made.request != header.request")],
        },
    ),
    *in_file("aner_db/sharing/keyring.py", {_CLAIMED: [skip("differs = True")]}),
    *in_file(
        "aner_db/sharing/rebuilding.py",
        {
            "test_an_edit_is_found_without_the_data": [
                swap("in files[-1].edits", "in ()"),
                skip('self.faults.append(Fault("files", name, one_line(error)))'),
            ],
            "test_changed_data_is_found[value]": [swap("in matches.strays", "in ()")],
            _CLAIMED: [never("rows != known")],
            "test_sources_that_are_no_plain_tables_keep_their_reading": [cut(", loads=loads")],
        },
    ),
    *in_file(
        "aner_db/sharing/verifying.py",
        {
            _NO_DATA: [
                cut('self.facts["is_complete"] and '),
                never("lacking and audit.checks[name].status != FAILED"),
            ],
            "test_what_this_release_cannot_read_or_plan_is_not_passed": [cut(" and not rebuilt.unselected")],
            _RELEASE: [never("rebuilt.cut_short", before=":")],
        },
    ),
    *in_file(
        "aner_db/sharing/merging.py",
        {
            _SEED: [never("rebuilt.faults", before=":")],
            "test_keys_from_arrays_are_not_checked_and_not_merged": [never("rebuilt.lacking")],
        },
    ),
    *in_file(
        "aner_db/history/container.py",
        {
            "test_a_compressed_array_must_be_what_it_claims": [
                always('layout.kind != "f"'),
                swap("len(rest) * compression.MOST_EXPANSION // layout.itemsize", "2**30"),
            ],
            "test_an_array_comes_back_as_the_docs_say": [swap("if small :=", "if False and")],
        },
    ),
    *in_file(
        "aner_db/history/row_bytes.py",
        {"test_many_integer_keys_are_stored_as_numbers": [never("len(annotation.texts) > _FEW_KEYS")]},
    ),
]
