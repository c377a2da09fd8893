import json
import struct

import numpy as np
import pyarrow as pa
import pytest
from training.tools import edited, sealed, setting, take_apart

import aner_db as ad
from aner_db.facade import unwrap
from aner_db.history import container
from aner_db.history.history_bytes import decode_history

COUNT = 5000
CHANCE = np.random.default_rng(0)


def packed(array):
    packer = container.Packer()
    content = {"array": packer.add(array, array.dtype.name)}
    return b"".join(packer.pieces(container.HISTORY, content))


def unpacked(data, type_name):
    return container.unpack(data, container.HISTORY, "it")["array"].array(type_name)


@pytest.mark.parametrize(
    ("array", "most_bytes"),
    [
        (np.arange(COUNT), 400),
        (np.zeros(COUNT * 100, np.uint8), 2200),
        (np.tile([-(2**63), 2**63 - 1], COUNT), 600),
        (np.arange(COUNT, dtype=np.uint64)[::-1], 400),
        (CHANCE.integers(200, size=COUNT, dtype=np.int32), 5400),
        (CHANCE.integers(256, size=COUNT, dtype=np.uint8), 5200),
        (np.zeros(COUNT), 40_200),
    ],
    ids=["rising", "zeros", "overflowing", "falling", "small", "random", "floats"],
)
def test_an_array_comes_back_as_the_docs_say(array, most_bytes):
    data = packed(array)

    assert len(data) <= most_bytes
    assert np.array_equal(unpacked(data, array.dtype.name), array)
    assert np.array_equal(take_apart(data)[2][0], array)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"length": COUNT - 1}, "does not expand to its length"),
        ({"length": COUNT + 1}, "does not expand to its length"),
        ({"zstd": 9}, "does not expand to its length"),
        ({"length": 2**20}, "length is not an integer from 1 to"),
        ({"type": "float64"}, "though it holds floats"),
    ],
)
def test_a_compressed_array_must_be_what_it_claims(edit, message):
    data = packed(np.arange(COUNT))
    end = 24 + struct.unpack_from("<Q", data, 16)[0]
    header = json.loads(data[24:end])
    header["arrays"][0] |= edit

    with pytest.raises(ad.InputError, match=message):
        unpacked(sealed(data[:12], json.dumps(header).encode(), data[end:-32]), "int64")


def test_many_integer_keys_are_stored_as_numbers(memory):
    ids = np.arange(COUNT) - 7
    groups = pa.array([f"{number:04}" for number in (ids + 7) // 2])  # "0007" is no plain integer
    view = ad.load({"id": ids, "group": groups}, id="id", groups="group", registry=memory)
    history = memory.history("compressed")
    history.record_fit(view)

    data = history.to_bytes()

    assert ["integers" in entry for entry in take_apart(data)[1]["annotations"]] == [False, True]
    assert decode_history(data).uses[0].seen.rows.fingerprint == unwrap(view).keyed_set().fingerprint
    with pytest.raises(ad.InputError, match="has a key twice"):
        decode_history(edited(data, setting("annotations.1.integers:0", 9)))


@pytest.mark.slow
def test_bytes_and_checkpoints_are_no_larger_than_the_registry(db, tmp_path):
    rows = np.arange(600_000)
    view = ad.load({"x": rows % 7, "y": rows % 2, "id": rows}, label="y", id="id", registry=db)
    model = ad.Classifier(hidden=(), batch_size=len(rows), seed=0).fit(view, epochs=1)
    model.save(tmp_path / "model.aner")

    size = (tmp_path / "model.aner").stat().st_size
    assert len(model.history.to_bytes()) < size < min(db.path.stat().st_size, len(rows))
