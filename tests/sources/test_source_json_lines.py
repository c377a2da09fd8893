import gzip
import json

import numpy as np
import pytest

from aner_db.errors import InputError, LimitError
from aner_db.sources import open_source, streams

LINES = ['{"id": "007", "x": 1.10}\n', '{ "x":2, "id":"\\u00e9" }\r\n', '{"id": "2024-01-15"}\n']


@pytest.mark.parametrize(
    "pack", [str.encode, lambda t: t.encode("utf-16"), lambda t: gzip.compress(t.encode())]
)
def test_lines_are_told_by_content(read, pack):
    source = read(pack("\n  \n".join(LINES).rstrip()), "data.txt")
    assert source.table().to_pydict() == {"id": ["007", "é", "2024-01-15"], "x": [1.1, 2, None]}


def test_export_gives_the_original_lines(read, tmp_path):
    source = read("".join(LINES), "a.jsonl")
    source.write(np.array([1, 0]), tmp_path / "out")
    assert ((tmp_path / "out").read_bytes().decode(), source.suffix) == (LINES[1] + LINES[0], ".jsonl")


@pytest.mark.parametrize("block_bytes", [10, 1 << 20])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"a": 1, "a": 2}', 'line 3 .* repeats the key "a"'),
        ('{"a": 1', "line 3 .* not a JSON object"),
        ('{"a": 1} {"a": 2}', "line 3"),
        ('{"a":\n1}', "line 3"),
        ("[1]", "line 3"),
        ('{"a": "\\ud800"}', "line 3"),
        ('{"a": ' + "9" * 5000 + "}", "line 3"),
    ],
)
def test_faults_give_the_line(read, monkeypatch, block_bytes, line, message):
    monkeypatch.setattr(streams, "BLOCK_BYTES", block_bytes)
    with pytest.raises(InputError, match=message):
        read('{"a": 0}\n\n' + line, "a.jsonl")


def test_deep_nesting_is_a_limit(read):
    with pytest.raises(LimitError, match="json_depth"):
        read('{"a": ' + "[" * 100_000, "a.jsonl")
    assert read(json.dumps({"a": "[" * 500, "b": [[1]] * 500}), "a.jsonl").row_count == 1


@pytest.mark.parametrize(
    "values",
    [
        [1, 2, 2.5, 3],
        [0.5, 1, 2**53 + 1],
        [1, 2, 2**64, "a"],
        ["a", "b", 7, None],
        [None, True, False, 1],
        [[1], [2, None], [], [0.5], "x"],
        [{"p": 1}, {"q": "a"}, {"p": "b"}],
    ],
)
def test_types_may_change_between_blocks(read, monkeypatch, values):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 4)
    source = read("".join(json.dumps({"a": value}) + "\n" for value in values), "a.jsonl")
    assert source.sha256 == open_source({"a": values}).sha256


def test_words_among_numbers(read):
    lines = '{"x": 1}\n{"x": "NA"}\n{"x": 3}\n'
    assert read(lines).keys("x").values().tolist() == [1, "NA", 3]
    assert read(lines).default_features(()) == ("x",)
    for word in ("?", "2"):
        with pytest.raises(InputError, match="line 2"):
            read(lines.replace("NA", word)).default_features(())
    np.testing.assert_equal(read(lines.replace("NA", "?"), missing=["?"]).numbers("x"), [1, np.nan, 3])
    with pytest.raises(InputError, match="not as text"):
        read('{"x": "1.5"}\n').default_features(())
    with pytest.raises(InputError, match="header=False .* does not apply"):
        read(lines, header=False)
