import hashlib
import os
import pickle
import re
import shutil

import pytest

import aner_db as ad
from aner_db.facade import unwrap
from aner_db.sources import is_folder_of_files

PETS = [
    f"{kind}/p{kind[0]}{pet}_{shot}.png" for kind in ("cat", "dog") for pet in range(5) for shot in (1, 2)
]


def fill(root, paths, salt=""):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(os.fsencode(salt + path))
    return root


def column(view, name):
    return view.to_arrow()[name].to_pylist()


@pytest.fixture
def pets(tmp_path):
    return fill(tmp_path / "pets", reversed(PETS))


def test_a_row_for_each_file(pets):
    data = ad.from_folder(pets, groups=r"/(p\w+)_")
    assert column(data, "path") == data.ids().tolist() == PETS
    assert column(data, "sha256") == [hashlib.sha256(path.encode()).hexdigest() for path in PETS]
    assert data.classes()[data.labels()].tolist() == ["cat"] * 10 + ["dog"] * 10
    assert data.groups().tolist()[:3] == ["pc0", "pc0", "pc1"]
    assert data.feature_names() == []
    assert unwrap(data).context.origin.source.folder == pets
    assert unwrap(ad.iris()).context.origin.source.folder is None
    assert column(pickle.loads(pickle.dumps(data)), "path") == PETS


def test_the_digest_follows_names_and_bytes_only(pets, tmp_path):
    digest = ad.from_folder(pets).source_sha256()
    litter = [".DS_Store", "cat/._pc0_1.png", "dog/Thumbs.db", "__MACOSX/cat/x.png", ".git/HEAD", "a.duckdb"]
    other = fill(tmp_path / "train", [*PETS, *litter])
    (other / "empty").mkdir()
    assert ad.from_folder(other).source_sha256() == digest
    (other / PETS[3]).write_bytes(b"")
    assert ad.from_folder(other).source_sha256() != digest


@pytest.mark.parametrize(
    ("paths", "labels", "splits"),
    [
        (["10/a", "2/x/a"], [10, 2], None),
        (["01/a", "2/a"], ["01", "2"], None),
        (["a", "b"], None, None),
        (["bus/a", "car/a", "train/a"], ["bus", "car", "train"], None),
        (["Test/cat/a", "train/dog/a", "val/cat/a"], ["cat", "dog", "cat"], ["test", "train", "validation"]),
        (["extra/a/1", "train2017/b/1", "val2017/a/1"], ["a", "b", "a"], ["extra", "train", "validation"]),
        (["cat/test/a", "dog/train/a"], ["cat", "dog"], ["test", "train"]),
        (["images/test/cat/a", "images/train/dog/a"], ["cat", "dog"], ["test", "train"]),
        (["images/test/a", "images/train/a"], None, ["test", "train"]),
        (["test/a", "train/a"], None, ["test", "train"]),
    ],
)
def test_layouts(tmp_path, paths, labels, splits):
    table = ad.from_folder(fill(tmp_path, paths)).to_arrow().to_pydict()
    assert (table["path"], table.get("label"), table.get("split")) == (paths, labels, splits)


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("*.png", ["a/1.png", "a/b/2.PNG", "c/3.png"]),
        (["*.txt", "c/*"], ["c/3.png", "notes.txt"]),
        ("a/**", ["a/1.png", "a/b/2.PNG"]),
        ("*/*.png", ["a/1.png", "c/3.png"]),
        ("**/b/*", ["a/b/2.PNG"]),
    ],
)
def test_patterns(tmp_path, pattern, found):
    fill(tmp_path, ["a/1.png", "a/b/2.PNG", "c/3.png", "notes.txt"])
    assert column(ad.from_folder(tmp_path, label=None, pattern=pattern), "path") == found


def test_keys_and_labels_from_expressions(pets):
    data = ad.from_folder(pets, label=r"/p(\w)", groups=r"(?P<pet>p\w+)_(?P<shot>\d)")
    assert (data.classes().tolist(), data.group_names()) == (["c", "d"], ["pet", "shot"])
    assert data.groups("shot").tolist()[:3] == ["1", "2", "1"]
    partly = ad.from_folder(pets, groups={"pet": re.compile(r"PC\d", re.I)}, missing_groups="alone")
    assert partly.groups("pet").tolist()[9:11] == ["pc4", None]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": r"pc\d"}, r'(?s)no key for 10 of 20 files.*"dog/pd0_1.png".*missing_groups='),
        ({"groups": "zebra", "missing_groups": "alone"}, "no key for 20 of 20"),
        ({"groups": "("}, "not a regular expression"),
        ({"groups": r"(\w)(\d)"}, "2 brackets"),
        ({"groups": r"(?P<path>\d)"}, 'called "path"'),
        ({"groups": [1, 2]}, "with_groups"),
        ({"label": "species"}, 'must be "folder"'),
        ({"label": "(cat)"}, "no class for 10"),
        ({"pattern": "*.jpg"}, "no file in .* matches"),
        ({"prefix": 3}, "prefix must be text"),
    ],
)
def test_bad_options_for_a_folder(pets, options, message):
    with pytest.raises(ad.InputError, match=message):
        ad.from_folder(pets, **options)


def test_folders_that_give_no_table(pets, tmp_path):
    for root, message in [
        (fill(tmp_path / "bare", [".DS_Store"]), "holds no files"),
        (tmp_path / "absent", "no folder"),
        (pets / PETS[0], "is a file"),
        (fill(pets, ["README.md"]), r'(?s)class to 1 of 21 files.*"README.md".*pattern='),
    ]:
        with pytest.raises(ad.InputError, match=message):
            ad.from_folder(root)
    with pytest.raises(ad.LimitError, match="number of files"):
        ad.from_folder(pets, limits=ad.Limits(source_rows=5))
    with pytest.warns(ad.LeakageWarning, match='all files have the class "pets"'):
        ad.from_folder(tmp_path, pattern="*.png")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("gone.png", "is broken"),
        ("odd", "is broken"),
        ("../../outside/1.png", "leaves the folder"),
        ("../../outside", "leaves the folder"),
        ("..", "leads back"),
    ],
)
def test_bad_links(pets, tmp_path, target, message):
    fill(tmp_path, ["outside/1.png"])
    (pets / "cat/odd").symlink_to(target)
    with pytest.raises(ad.InputError, match=f'cat/odd" {message}'):
        ad.from_folder(pets)
    assert len(ad.from_folder(pets, pattern="*/p*")) == 20


def test_links_inside_are_followed(pets, tmp_path):
    (pets / "cat/same.png").symlink_to("pc0_1.png")
    (pets / "hound").symlink_to("dog")
    (tmp_path / "door").symlink_to(pets)
    data = ad.from_folder(tmp_path / "door")
    assert (len(data), len(set(column(data, "sha256")))) == (31, 20)


def test_files_that_cannot_be_read(pets, monkeypatch):
    os.mkfifo(pets / "cat/pipe")
    with pytest.raises(ad.InputError, match='pipe" is not a regular file'):
        ad.from_folder(pets)
    (pets / "cat/pipe").unlink()

    def refusing(real, name):  # chmod would not stop root
        def call(path, *arguments, **options):
            if str(path).endswith(name):
                raise PermissionError(13, "Permission denied")
            return real(path, *arguments, **options)

        return call

    for target, real, name in (("builtins.open", open, PETS[1]), ("os.scandir", os.scandir, "dog")):
        with monkeypatch.context() as patch:
            patch.setattr(target, refusing(real, name))
            with pytest.raises(ad.InputError, match=f'{name}" cannot be read.\n.*Permission denied'):
                ad.from_folder(pets)


def test_odd_names(tmp_path):
    composed, decomposed = "caf\xe9/1.png", "cafe\u0301/1.png"
    views = []
    for root, path in (("linux", composed), ("mac", decomposed)):
        fill(tmp_path / root, [path, "cafz/1.png"]).joinpath(path).write_bytes(b"1")
        views.append(ad.from_folder(tmp_path / root))
    assert views[0].source_sha256() == views[1].source_sha256()
    assert (column(views[1], "path")[1], views[1].ids()[1]) == (decomposed, composed)
    with pytest.raises(ad.InputError, match="how an accent is stored"):
        ad.from_folder(fill(tmp_path / "mac", [composed]))
    with pytest.raises(ad.InputError, match=r"(?s)not UTF-8.*caf\\xe9"):
        ad.from_folder(fill(tmp_path / "linux", [os.fsdecode(b"a/caf\xe9.png")]))


@pytest.mark.slow
def test_paths_of_one_folder_never_look_alike(tmp_path):
    data = ad.from_folder(fill(tmp_path, ["1.png", "a/1.png", "a/b.png", "a/B.png"]), label=None)
    assert data.adopt(["train", "test", "train", "test"]).audit().checks["shared_rows"].status == "ok"


@pytest.mark.slow
def test_a_split_reopens_from_its_folder_and_notices_changes(pets, db, tmp_path):
    parts = ad.from_folder(pets, groups=r"(p\w+)_", registry=db).partition(test=0.2, seed=1, name="main")
    fill(pets, ["cat/later.png", "notes.txt"]).joinpath("dog/broken").symlink_to("nowhere")
    assert db.split("main").test().to_arrow() == parts.test().to_arrow()
    moved = pets.rename(tmp_path / "moved")
    assert unwrap(db.split("main", data=moved).test()).context.origin.source.folder == moved
    moved.rename(pets)
    for change, message in ((lambda path: path.write_bytes(b"x"), "other bytes in"), (os.unlink, "lost")):
        change(pets / PETS[7])
        for data in (None, pets):
            with pytest.raises(ad.InputError, match=f'{message} 1 file, "{PETS[7]}"'):
                db.split("main", data=data).test().to_arrow()


@pytest.mark.slow
def test_a_split_extends_to_more_files(pets):
    parts = ad.from_folder(pets, groups=r"(p\w+)_").partition(test=0.2, seed=1)
    fill(pets, [path.replace("_1", "_0") for path in PETS] + ["cat/pnew_1.png"])
    grown = parts.extend(ad.from_folder(pets, groups=r"(p\w+)_"))
    old = set(parts.test().ids())
    assert {*old, *(path.replace("_1", "_0") for path in old)} == set(grown.test().ids()) - {"cat/pnew_1.png"}


def test_export_writes_lists_and_leaves_the_files(pets, tmp_path):
    fill(pets, ['cat/a, "b"\n.png'])
    before = {path: path.stat().st_mtime_ns for path in pets.rglob("*")}
    parts = ad.from_folder(pets).partition(test=0.2, seed=1)
    parts.export(tmp_path / "lists")
    for role in ("train", "test"):
        listed = ad.load(tmp_path / f"lists/{role}.csv")
        assert listed.to_arrow().to_pylist() == getattr(parts, role)().to_arrow().to_pylist()
    with pytest.raises(ad.InputError, match="would change its own source"):
        parts.export(pets / "lists")
    assert {path: path.stat().st_mtime_ns for path in pets.rglob("*")} == before


@pytest.mark.slow
def test_role_folders_are_adopted_or_loaded_apart(tmp_path, db):
    for role in ("train", "test"):
        fill(tmp_path / "data" / role, PETS, salt=role)
    parts = ad.from_folder(tmp_path / "data").adopt("split")
    train, test = (ad.from_folder(tmp_path / "data" / role, role=role) for role in ("train", "test"))
    assert column(test, "path") == PETS
    assert test.ids().tolist() == parts.test().ids().tolist()
    assert ad.check(train=train, test=test).checks["shared_rows"].status == "ok"
    history = db.history("model")
    history.record_fit(train)
    history.record_test(test)
    seen = ad.from_folder(tmp_path / "data", pattern="train/cat/*", label=None, role="test")
    with pytest.raises(ad.LeakageError, match="train/cat/pc0_1.png"):
        history.record_test(seen)
    grouped = {r: ad.from_folder(tmp_path / "data" / r, groups=r"(p\w+)_") for r in ("train", "test")}
    assert ad.check(**grouped).checks["shared_groups"].count == 10


@pytest.mark.slow
def test_a_copy_of_a_folder_holds_the_same_files(pets, tmp_path):
    copy = fill(shutil.copytree(pets, tmp_path / "copy"), ["cat/new.png"])
    assert ad.check(train=ad.from_folder(pets), test=ad.from_folder(copy)).checks["shared_rows"].count == 20


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["cat/1.png", "labels.csv"], True),
        (["1.wav"], True),
        (["walk/1.csv", "run/1.csv"], True),
        (["a.csv", "b.csv.gz"], False),
        (["site=1/part-0.parquet", "README.md"], False),
        (["_delta_log/0.json", "data.bin"], False),
        (["raw/t10k-images-idx3-ubyte.gz"], False),
        ([], False),
    ],
)
def test_which_folders_are_of_files(tmp_path, paths, expected):
    assert is_folder_of_files(fill(tmp_path, paths)) is expected
    assert not any(is_folder_of_files(tmp_path / path) for path in [*paths, "absent"])
