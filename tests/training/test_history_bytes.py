import numpy as np
import pytest
from training.tools import edited, sealed, setting, take_apart

import aner_db as ad
from aner_db.facade import unwrap
from aner_db.history.history_bytes import decode_history


@pytest.fixture(scope="module")
def history(memory, split):
    parent = memory.history("bytes-parent")
    parent.record_preprocessing(split.train())
    history = memory.history("bytes-é", parents=[parent])
    use = history.record_fit(split.train(), key="first")
    use.log({"loss": float("nan"), "curve": [1, 2]})
    use.log({"loss": 0.5})
    history.record_test(split.test(), key="second")
    return history


@pytest.fixture(scope="module")
def data(history):
    return history.to_bytes()


@pytest.mark.slow
def test_a_restored_history_is_the_same_and_still_guards(history, data, split):
    db = ad.connect()
    restored = db.restore_history(bytearray(data))

    assert restored.uid == history.uid
    assert restored.uses().equals(history.uses())
    assert restored.to_bytes() == data
    assert db.audit().ok
    with pytest.raises(ad.LeakageError):
        restored.record_test(ad.load(split.train().to_arrow(), groups="patient", id="visit"))


def test_shared_rows_and_keys_are_stored_once_and_no_path_is(data):
    header = take_apart(data)[1]

    assert [len(header[table]) for table in ("sources", "selections", "annotations")] == [1, 3, 2]
    assert b"visits.csv" not in data


def test_keys_keep_their_types(memory):
    view = ad.from_tensors(np.eye(4), groups=np.array([-(2**63), "é", "é", 7], object), namespace="lab")
    history = memory.history("bytes-keys")
    history.record_fit(view)

    [use] = decode_history(history.to_bytes()).uses

    assert use.seen.rows.groups.fingerprint == unwrap(view).context.groups.fingerprint
    assert use.seen.rows.namespace == "lab"


def test_an_empty_history_has_bytes_too(memory):
    assert decode_history(memory.history("bytes-empty").to_bytes()).uses == ()


def test_every_truncation_and_every_changed_byte_is_refused(data):
    for place in [*range(64), *range(64, len(data), 7), len(data) - 1]:
        for damaged in (data[:place], data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]):
            with pytest.raises(ad.InputError):
                decode_history(damaged)


def test_newer_and_foreign_bytes_are_named(data, saved):
    for given, message in [
        (data[:12] + b"\3" + data[13:40], "newer format"),
        (b"\x80\x04a pickle", "not an aner_db history"),
        (b"", "it is empty"),
        (saved.read_bytes(), "checkpoint, not a history"),
        ("text", "bytes, not str"),
        (data + b"\0", "damaged"),
        (sealed(data[:12], b"[" * 100_000), "not valid JSON"),
        (sealed(data[:12], b'{"arrays":[],"arrays":[]}'), "not valid JSON"),
        (sealed(data[:12], b'{"arrays":[{"type":"int64","length":1000000000000}]}'), "length is not"),
        (sealed(data[:12], b'{"arrays":[]}', bytes(8)), "every byte"),
    ]:
        with pytest.raises(ad.InputError, match=message):
            decode_history(given)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("sources.0.rows", 100, "past the end"),
        ("sources.0.rows", True, "not an integer"),
        ("sources.0.sha256", "G" * 64, "not a SHA-256"),
        ("selections.0.words:1", 0, "do not rise"),
        ("selections.0.words:0", -1, "do not rise"),
        ("selections.0.words:-1", 2**62, "past the end"),
        ("selections.0.bits:0", 0, "empty word"),
        ("selections.1.words", 0, "already used"),
        ("selections.0.source", -1, "refers to nothing"),
        ("annotations.0.selection", 0, "wrong length"),
        ("annotations.0.codes:0", 60, "code without a key"),
        ("annotations.0.types:0", 3, "unknown type"),
        ("annotations.0.types:0", 0, "no Int64"),
        ("annotations.0.offsets:1", 2**40, "offsets"),
        ("annotations.0.text:0", 0xFF, "not UTF-8"),
        ("annotations.0.text:0", 0, "NUL"),
        ("annotations.1.codes:0", 1, "two rows one id"),
        ("history.name", "\ud800", "not Unicode"),
        ("history.uses.0.purpose", "peek", "none of"),
        ("history.uses.0.view.role", None, "not text"),
        ("history.uses.0.view.role_declared", 1, "true or false"),
        ("history.uses.0.recorded_at", 2**63, "not an integer"),
        ("history.uses.2.key", "first", "key twice"),
        ("history.uses.1.metrics.0.value", "{", "not JSON"),
    ],
)
def test_a_valid_checksum_does_not_excuse_nonsense(data, path, value, message):
    with pytest.raises(ad.InputError, match=message):
        decode_history(edited(data, setting(path, value)))


def test_faults_between_entries_are_found(data):
    def repeat_a_use(header, arrays):
        header["history"]["uses"].append(header["history"]["uses"][0])

    def repeat_a_key(header, arrays):
        offsets, text = (arrays[header["annotations"][0][name]] for name in ("offsets", "text"))
        text[offsets[1] : offsets[2]] = text[: offsets[1]]

    def take_keys_of_another_source(header, arrays):
        header["sources"].append({"sha256": "0" * 64, "rows": 240})
        header["selections"][0]["source"] = 1

    def leave_the_keys_behind(header, arrays):
        header["sources"][0]["rows"] = 256
        arrays[header["selections"][0]["bits"]][-1] |= np.uint64(1 << 63)

    for edit, message in [
        (repeat_a_use, "uid twice"),
        (repeat_a_key, "key twice"),
        (take_keys_of_another_source, "no key for some"),
        (leave_the_keys_behind, "no key for some"),
    ]:
        with pytest.raises(ad.InputError, match=message):
            decode_history(edited(data, edit))


def test_a_term_of_a_later_release_is_not_dropped(data):
    terms = [{"rule": "before", "about": "day", "setting": None}]
    db = ad.connect()
    db.history("other", parents=[ad.connect().restore_history(data)])  # so the rows are known without it
    with pytest.raises(ad.RegistryError, match="unknown key or term"):
        db.restore_history(edited(data, setting("history.uses.0.view.terms", terms)))


def test_a_claimed_source_size_takes_no_memory(data):
    restored = ad.connect().restore_history(edited(data, setting("sources.0.rows", 2**53)))

    assert len(restored.to_bytes()) < len(data) + 32


def test_the_registry_refuses_well_formed_bytes_that_leak(data):
    db = ad.connect()
    with pytest.raises(ad.LeakageError):
        db.restore_history(edited(data, setting("history.uses.2.view.selection", 0)))
    assert len(db.histories()) == 0
