"""Breaks of folders of files, and of advice."""

from breaks.notation import always, cut, in_file, never, skip, swap

_READERS, _ADVICE = "aner_db/sources/readers/", "aner_db/audits/advice/"
_REOPENS = "test_a_split_reopens_from_its_folder_and_notices_changes"
_NO_KEY = "test_what_bears_on_the_label_is_no_key"

BREAKS = [
    *in_file(
        _READERS + "folder_listing.py",
        {
            "test_bad_links[outside]": [never("not target.is_relative_to(real_root)")],
            "test_bad_links[gone]": [never("not os.path.exists(link)")],
            "test_odd_names": [never("name == next_name")],
            "test_the_digest_follows_names_and_bytes_only": [never("is_litter(entry.name)")],
            "test_a_row_for_each_file": [skip("found.sort()")],
        },
    ),
    *in_file(
        _READERS + "folder.py",
        {
            _REOPENS: [never("a != b"), swap("Wanted.only(names)", "Wanted.matching([])")],
            "test_odd_names": [cut(", digests=digests")],
        },
    ),
    *in_file(
        _READERS + "folder_columns.py",
        {
            "test_bad_options_for_a_folder": [never("not (may_lack and any(keys))")],
        },
    ),
    *in_file(
        "aner_db/data/folders.py",
        {
            "test_role_folders_are_adopted_or_loaded_apart": [
                never("source.folder.name.lower() in ROLE_SPELLINGS")
            ],
            "test_one_path_with_other_bytes_is_neither_a_leak_nor_ok": [
                never("unsure", after="if "),
                never("file not in first_ids"),
            ],
            "test_one_path_with_the_same_bytes_is_one_file_whatever_the_prefix": [
                swap("first_ids.setdefault(file, own)", "own")
            ],
            "test_a_file_that_was_edited_in_place_is_the_same_row": [swap("root) != root", "name) != name")],
        },
    ),
    *in_file(
        _ADVICE + "groups.py",
        {
            _NO_KEY: [never("values.numbers is not None"), skip("answers = answers.among(is_usable)")],
            "test_one_cause_gives_one_finding": [skip("declared.append(best.values.codes)")],
            "test_a_key_matters_only_if_it_crosses_parts": [never("sample.sides is not None")],
            "test_a_stem_is_taken_without_the_class_that_it_spells": [
                skip("best = _without_class(best, every, sample)")
            ],
            "test_two_folders_that_number_their_files_alike": [
                never("sample.context.origin.source.folder", before=":")
            ],
            "test_a_forgotten_key_is_found": [swap("list(sample.keys)", "[]")],
        },
    ),
    *in_file(
        _ADVICE + "features.py",
        {
            "test_a_trait_of_a_patient_gives_nothing_away": [never("keys", after="if ")],
            "test_row_numbers_in_a_table_sorted_by_class": [
                always("len(numbers) ** 2 / (2 * choices) >= _LEAST_REPEATS")
            ],
        },
    ),
    *in_file(
        _ADVICE + "copies.py",
        {
            "test_rows_that_are_equal_by_chance": [
                never("nearly > 4 * equal + 3 * pairs * np.delete(chances, place).prod()"),
                never("equal < _BEYOND_CHANCE * pairs * chances.prod()"),
            ]
        },
    ),
    *in_file(
        _ADVICE + "times.py",
        {"test_parts_that_follow_a_time_get_no_advice_on_it": [always("len(sample.pieces) < 2")]},
    ),
    *in_file(
        _ADVICE + "shift.py",
        {"test_shift_between_folds_and_the_luck_of_few_groups": [swap("max(chances)", "chances[0]")]},
    ),
]
