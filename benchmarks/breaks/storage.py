"""Breaks of the checks on row sets, annotations and keyed sets."""

from breaks.notation import always, cut, in_file, never, no_lines, swap

_FINISHED = "test_nothing_can_be_added_to_what_is_finished"
_UNFINISHED = "test_nothing_can_refer_to_what_is_unfinished"
_UNKNOWN = "test_a_keyed_set_takes_only_keys_and_terms_that_can_be_checked"

BREAKS = [
    *in_file(
        "sql/audits/1_basics.sql",
        {
            "test_a_planted_fault[checksums]": [swap("* 4 + type + 1", "* 4 + 1")],
            "test_a_row_given_to_another_group_of_its_part": [cut(" + list_checksum(codes)")],
            "test_an_edit_is_noticed[SET code = 1 - code]": [cut("code + ", before="list_checksum(codes)")],
            "test_an_edit_is_noticed[list_reverse]": [swap("i * i * i % 65521", "1")],
            "test_an_edit_is_noticed[SET codes = [1]]": [swap("+ 1, -1", "+ 1, 0")],
            "test_an_edit_is_noticed[0 * r]": [swap("2147483647 + 1, -1", "2147483647, -1")],
            "test_an_edit_is_noticed[number + 1]": [swap("number % 1073741789 +", "number % 1 +")],
        },
    ),
    *in_file(
        "sql/audits/3_storage.sql",
        {
            _FINISHED: [
                swap("IS DISTINCT FROM", "<", after="stored.row_count "),
                cut("row_count = bit_count(expected.bits) AND "),
            ],
            _UNFINISHED: [
                swap("IS DISTINCT FROM", ">", after="stored.row_count "),
                never("repeats > 0"),
                swap("sources.row_count - last_word", "sources.row_count + 1 - last_word"),
                cut("lines = value_count AND "),
                cut("codes = value_count AND "),
                cut("low = 0 AND "),
                cut(" AND high = value_count - 1"),
                cut("stored.bits = expected.bits AND "),
                cut("low >= 0 AND "),
                swap("high < value_count", "high <= value_count"),
                cut("same_source IS NOT TRUE OR "),
                swap("OR", "OR false AND", after="same_source IS NOT TRUE "),
                never("is_enough IS NOT TRUE"),
                always("is_partial", before=" AS is_enough"),
                never("k.source_id <> row_sets.source_id"),
                swap("OR", "OR false AND", before=" row_set_id NOT IN"),
            ],
            "test_a_listed_code_must_have_a_value": [
                swap("least(code, list_min(codes))", "code"),
                swap("greatest(code, list_max(codes))", "code"),
            ],
            "test_a_value_is_a_text_or_a_number": [always("(text IS NULL) <> (number IS NULL)")],
            "test_a_row_without_a_key_gets_none_of_its_neighbours": [cut(" OR is_partial")],
            "test_ids_must_cover_a_dataset_too": [swap("unnest(keys, ", "unnest(of_kind(keys, 'group'), ")],
            _UNKNOWN: [
                cut(" + len(terms)"),
                never("n.annotation_id IS NULL"),
                swap("n.kind = 'per'", "n.kind <> 'id'"),
                swap("'group ' || n.name", "concat(n.name, n.annotation_id)", after="IS NOT NULL) THEN "),
                cut("NOT n.is_partial AND "),
                swap("THEN n.kind", "THEN n.name"),
            ],
            "test_a_planted_fault[keyed_sets SET fingerprint]": [
                no_lines("changed_keyed_sets('distinct_sets')")
            ],
            "test_a_planted_fault[checksums]": [
                cut("of_values = values_checksum AND "),
                no_lines("changed_annotations('owned_annotations')"),
                swap("FROM owned_keyed_sets", "FROM owned_keyed_sets WHERE false", after="annotation_id "),
            ],
            "test_a_row_given_to_another_group_of_its_part": [cut(" AND of_rows = rows_checksum")],
            "test_a_planted_fault_outside_the_splits[model-fingerprints]": [
                no_lines("changed_row_sets('owned_row_sets')")
            ],
            "test_a_planted_fault[from row 64]": [no_lines("row_faults('owned_annotations')")],
            "test_a_planted_fault[one value for each]": [no_lines("value_faults('owned_annotations')")],
            "test_a_planted_fault[past the end]": [no_lines("row_set_faults('owned_row_sets')")],
            "test_keys_or_labels_of_another_source": [no_lines("keyed_set_faults('distinct_sets')")],
        },
    ),
    *in_file(
        "aner_db/store/row_sets.py",
        {
            "test_damaged_rows_do_not_reach_a_checkpoint": [never("row_set.fingerprint != fingerprint")],
            "test_damaged_keys_are_not_read_back": [never("annotation.fingerprint != fingerprint")],
            "test_a_keyed_set_that_lost_its_keys_is_not_read_back": [
                never("keyed.fingerprint != fingerprint")
            ],
        },
    ),
    *in_file(
        "aner_db/store/annotation_lines.py",
        {
            "test_keys_that_only_look_like_integers_keep_their_spelling": [
                always("list(map(str, numbers.tolist())) == spelled"),
                never("not parsed.cast(block.type).equals(block)"),
            ]
        },
    ),
    *in_file(
        "aner_db/records/keys.py",
        {
            "test_a_key_stands_for_its_rows_and_keys_whatever_their_names": [swap("self.namespace", '""')],
            "test_a_row_without_a_key_gets_none_of_its_neighbours": [
                always("self._covered_rows[places] == rows")
            ],
            "test_a_term_of_a_later_release_is_not_dropped": [swap("in self.terms:", "in ():")],
        },
    ),
]
