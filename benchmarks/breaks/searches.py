"""Breaks of the searches for duplicates: where a pair could be missed, or falsely reported."""

from breaks.notation import always, cut, in_file, never, no_call, skip, swap

_DATA, _PURE = "aner_db/data/", "aner_db/similarity/"
_TEXTS, _TINY = "test_searches_equal_brute_force", "test_searches_equal_brute_force_in_tiny_steps"
_BANDS, _NORMAL = "test_bands_and_crowds_equal_brute_force", "test_the_normal_form_is_that_of_the_definition"
_PASSAGES, _VECTORS = "test_passages_equal_brute_force", "test_vectors_equal_brute_force"
_UNFIT, _BAD = "test_an_unfit_vector_is_an_error_that_names_its_row", "test_a_bad_argument_is_refused"
_NO_FILE = "test_a_file_that_cannot_be_compared_is_an_error"
_PLAIN = "test_drawings_that_are_too_plain_to_hash_are_told_apart_and_their_copies_found"
_SHORT = "test_a_short_text_is_one_substring_and_an_empty_one_matches_nothing"
_EXACT = "test_the_threshold_is_an_exact_decimal"

BREAKS = [
    *in_file(
        _DATA + "similar.py",
        {
            _EXACT: [swap("Fraction(str(value))", "Fraction(value)")],
            _BAD: [
                cut(" <= 1", after="0 < float(value)"),
                cut("0 < ", before="float(value) <= 1"),
                never("distance >= HASH_BITS // 2"),
                never('hasattr(value, "columns")'),
                never("is_masked(given)"),
            ],
            "test_descriptions_tell_long_lists_and_matrices_apart": [
                skip("digest.update(matrix.data)"),
                cut(" ({digest})"),
            ],
        },
    ),
    *in_file(
        _DATA + "compared.py",
        {
            _UNFIT: [
                never("(is_unfit := ~np.isfinite(block).all(axis=1)).any()"),
                never("(is_unfit := ~block.any(axis=1)).any()"),
                never("values.null_count", before=":\n        raise"),
                no_call("_require_lengths", before="np.diff"),
            ],
            "test_two_tables_need_vectors_of_one_length": [no_call("_require_lengths", before="np.array")],
            "test_a_column_that_is_not_text_is_refused": [never("not arrays.is_text(values.type)")],
            "test_texts_are_read_as_they_were_typed_and_through_paths": [
                cut(", as_typed=True", after="cells(parts, name")
            ],
            "test_a_bare_matrix_must_follow_the_whole_table": [
                swap("given[rows.ids]", "given[: len(rows.ids)]")
            ],
        },
    ),
    *in_file(
        _DATA + "compared_files.py",
        {
            _NO_FILE: [
                never("not path.is_relative_to(self._root)"),
                swap("realpath", "normpath", before="(self._root / name))\n        if"),
                never("not stat.S_ISREG(path.stat().st_mode)"),
                swap('(None, "")', "(None,)"),
            ],
            "test_a_column_of_numbers_names_no_files": [
                never("not self._fields and values.null_count < len(values)")
            ],
            "test_each_folder_is_the_root_of_its_own_rows": [
                swap("_default_root(rows.source)", "_default_root(parts[0].source)")
            ],
        },
    ),
    *in_file(
        _DATA + "images.py",
        {
            _PLAIN: [never("bits.sum() < BITS // 2 - 1")],
            "test_flat_images_match_only_their_copies": [
                cut(" or _is_flat(thumbnail)"),
                cut(" + pixels.tobytes()"),
            ],
            "test_a_mask_of_zeros_and_ones_is_found_in_another_format": [
                always('getattr(image, "is_animated", False)'),
                never('getattr(image, "is_animated", False)'),
            ],
            "test_a_white_drawing_on_a_clear_ground_is_seen": [never("_is_flat(on_white)")],
            "test_an_image_is_seen_as_a_viewer_shows_it": [
                skip("image = ImageOps.exif_transpose(image)"),
                never('image.mode[0] in "IF"', before=":"),
                never("image.has_transparency_data"),
            ],
        },
    ),
    *in_file(
        _DATA + "duplicates.py",
        {
            "test_a_bare_matrix_must_follow_the_whole_table": [
                never("view.source_sha256() != other.source_sha256()"),
                never("count != rows"),
                never("(np.diff(side.rows) < 0).any()"),
            ],
            "test_too_many_pairs_are_refused_and_the_other_searches_answer": [never("count > MOST_PAIRS")],
            _TEXTS: [cut("[np.argsort(view.rows)]"), swap("codes()[places]", "codes()")],
            _PASSAGES: [swap("by.other_columns[0]", "by.columns[0]")],
        },
    ),
    *in_file(
        "aner_db/audits/duplicates.py",
        {
            "test_a_part_without_any_text_is_not_checked": [
                no_call("blank_side", after="gap = "),
                swap("named[:-1]", "named[:0]"),
            ]
        },
    ),
    *in_file(
        _DATA + "duplicate_key.py",
        {
            "test_a_column_without_any_text_proves_nothing_of_a_stored_split": [
                swap("blank", "None", after="gap=")
            ]
        },
    ),
    *in_file(
        _PURE + "normal_form.py",
        {
            _NORMAL: [
                swap('"NFKC"', '"NFC"'),
                swap("casefold()", "lower()"),
                swap('"LMN"', '"LN"'),
                swap("starts - 1, offsets[owners]", "starts, offsets[owners]"),
            ],
            "test_each_character_of_a_script_without_spaces_is_a_word": [
                never("characters_as_words", before=" and len")
            ],
        },
    ),
    *in_file(
        _PURE + "shingles.py",
        {
            _EXACT: [
                swap(">=", ">", after="shared[edge].astype(object) "),
                always("shared[edge].astype(object) >= either[edge].astype(object) * threshold"),
            ],
            _SHORT: [swap("np.flatnonzero(np.diff(offsets))", "np.arange(len(offsets) - 1)")],
            "test_thousands_of_letters_are_told_apart": [never("bound * base * len(items) >= 1 << 62")],
        },
    ),
    *in_file(
        _PURE + "prefixes.py",
        {
            _EXACT: [swap("(1 - _SLACK)", "(1 + _SLACK)")],
            _TEXTS: [
                cut(" + 1", after="np.ceil(threshold * sizes).astype(np.int64)"),
                swap('"right"', '"left"'),
                swap("differing <= allowed", "differing <= allowed - 1"),
            ],
        },
    ),
    *in_file(
        _PURE + "texts.py",
        {
            _BANDS: [
                no_call("search.try_crowds"),
                skip("self._judge.work_through(candidates, self._may_be_alike)"),
            ],
            "test_only_a_search_by_bands_states_a_chance_of_a_miss": [swap("bands.miss_chance", "0.0")],
        },
    ),
    *in_file(
        _PURE + "sketches.py",
        {
            "test_the_stated_chance_of_a_miss_holds_at_the_threshold": [
                swap("range(self.number)", "range(self.number // 4)")
            ]
        },
    ),
    *in_file(
        _PURE + "candidates.py",
        {
            _TINY: [
                swap(
                    "askers, starts, stops, self.members",
                    "askers, starts, stops - np.repeat(is_long, 1 + is_long), self.members",
                ),
                swap("starts + widths\n", "starts + widths + 1\n"),
                swap("run_ends[starts], starts", "run_ends[starts] + 1, starts"),
                skip("self._tried.append(pairs)"),
            ]
        },
    ),
    *in_file(
        _PURE + "goals.py",
        {
            "test_a_text_that_is_on_two_sides_is_a_partner_for_either": [cut(" & (delegates.second < 0)")],
            _TEXTS: [
                swap("(left < right) | ~(answers[left] & asks[right])", "left < right"),
                always("bool(question.asks.all() and question.answers.all())"),
                swap(
                    "self._sides[first] != sides, first, self.second[groups]",
                    "self._sides[first] != sides, first, -1",
                ),
                swap("self._parents[roots] = roots[firsts][components]", "pass"),
            ],
        },
    ),
    *in_file(
        _PURE + "passages.py",
        {
            "test_all_who_hold_a_passage_that_is_found_are_chained": [
                skip("link(self._askers[holders], passages)")
            ],
            "test_a_passage_is_made_of_whole_words_of_one_row": [
                cut("& (firsts + length <= words.offsets[texts + 1])")
            ],
            "test_equal_hashes_are_not_taken_for_equal_words": [cut("[same]")],
            _PASSAGES: [
                swap("for length in self._lengths", "for length in sorted(self._lengths)[-1:]"),
                swap("links.where(links.left != links.right)", "links"),
            ],
        },
    ),
    *in_file(
        _PURE + "words.py",
        {"test_equal_hashes_are_not_taken_for_equal_words": [swap("logical_and", "logical_or")]},
    ),
    *in_file(
        _PURE + "vectors.py",
        {
            "test_a_vector_is_like_its_multiples_at_a_threshold_of_one": [
                swap("(vectors.width + 4) *", "0 *"),
                never("self._matrix.dtype == np.float64"),
            ],
            "test_a_cosine_just_below_the_threshold_is_not_reported": [
                cut(".where(scores >= threshold - _ROUNDING)")
            ],
            _VECTORS + "[0]": [
                swap("columns[top // height :]", "columns[top // height + 1 :]"),
                no_call("judge.work_through"),
            ],
        },
    ),
    *in_file(
        _PURE + "images.py",
        {
            "test_images_equal_brute_force": [
                swap("BITS - 2 * distance", "BITS - 2 * distance + 1"),
                swap("BITS - 2 * distance", "BITS - 2 * distance - 4"),
            ],
            _PLAIN: [
                skip("others = others[looks.gaps(plain, others) <= most]"),
                no_call("judge.try_pairs"),
            ],
            "test_flat_images_match_only_their_copies": [cut(" & (contrasts >= _LEAST_CONTRAST)")],
        },
    ),
    *in_file(
        "aner_db/sources/spilled_source.py",
        {
            "test_texts_are_compared_as_they_were_typed": [
                cut(" or self._spelling.missing"),
                always("not column.untyped or column.text is column.values"),
            ],
            "test_a_large_corpus_of_text_is_never_read_whole": [
                never("not column.untyped or column.text is column.values")
            ],
        },
    ),
    *in_file(
        "aner_db/cli/searching.py",
        {
            "test_pairs_are_listed_side_by_side": [
                swap("(unwrap(held_out), unwrap(seen))", "(unwrap(seen), unwrap(held_out))")
            ],
            "test_pairs_of_two_files_are_printed_as_text": [swap("others[0] if others else None", "None")],
            "test_advice_follows_the_audit_and_changes_nothing": [
                swap("except AnerError", "except InputError")
            ],
            "test_what_duplicates_cannot_do_as_asked": [
                never("arguments.map_role"),
                never("arguments.other is not None"),
                never("arguments.most < 0"),
            ],
            "test_duplicates_compares_every_two_parts": [
                swap("combinations(parts.values(), 2)", "list(combinations(parts.values(), 2))[:1]")
            ],
            "test_duplicates_warns_where_no_pair_could_be_found": [
                no_call("_gap", after=":= "),
                no_call("blank_side", after=":= "),
            ],
            "test_duplicates_states_its_chance_of_a_miss": [never('totals["miss_chance"]')],
        },
    ),
]
