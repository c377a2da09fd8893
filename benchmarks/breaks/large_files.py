"""Breaks of what makes a text file that is read in pieces equal to one that is read whole."""

from breaks.notation import cut, in_file, never, no_call, skip, swap

_TYPE = "test_the_last_piece_has_a_say_in_the_type"
_LINE = "test_a_fault_in_the_last_piece_has_its_line"
_WHOLE = "test_pieces_read_as_the_whole"
_NO_ROOM = "test_without_room_on_disk_it_is_held_with_a_warning"

BREAKS = [
    *in_file(
        "aner_db/sources/cells.py",
        {
            _TYPE: [
                swap("any(map(_has_padding, text))", "_has_padding(next(iter(text)))"),
                swap("all(piece.null_count ==", "any(piece.null_count =="),
                swap("all(int(arrays.matches(", "any(int(arrays.matches("),
            ]
        },
    ),
    *in_file("aner_db/sources/readers/quoting.py", {_LINE: [cut("start + ", before="needless //")]}),
    *in_file(
        "aner_db/sources/pieces.py",
        {
            "test_a_sample_of_pieces_is_that_of_the_whole": [
                swap("arrays.take(self.take(rising), places)", "self.take(np.sort(rows))")
            ]
        },
    ),
    *in_file(
        "aner_db/sources/spill.py",
        {
            _NO_ROOM: [swap("SPARE_BYTES + len(data)", "0")],
            "test_only_a_large_source_has_a_file_which_has_no_name_and_goes_with_it": [
                swap("tempfile.TemporaryFile(", "tempfile.NamedTemporaryFile("),
                never("self.has_overflowed and self._held"),
            ],
        },
    ),
    *in_file(
        "aner_db/sources/spilled_source.py",
        {
            _NO_ROOM: [skip("spill.warn_of_failure()")],
            _WHOLE: [never("self._spilled[name].untyped")],
            _LINE: [no_call("numeric.find_stray")],
        },
    ),
]
