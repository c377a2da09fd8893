import io
import os
import sys

import numpy as np
import pyarrow as pa
import pytest
from brute_force_duplicates import assert_every_search_agrees, listed, view_of

import aner_db as ad
from aner_db.data import duplicates
from aner_db.data.similar import Similar
from aner_db.facade import unwrap

Image = pytest.importorskip("PIL.Image")
imagehash = pytest.importorskip("imagehash")

BOTH = pytest.mark.parametrize("similar", [Similar.files, Similar.images])


def scene(seed):
    cells = np.random.default_rng(seed).integers(256, size=(9, 12, 3), dtype=np.uint8)
    return Image.fromarray(cells).resize((120, 90), Image.BICUBIC)


def saved(image, format="PNG", **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def found_in(view, by):
    return listed(duplicates.pairs(view, None, by))


def alike(contents):
    return found_in(view_of(image=contents), Similar.images("image"))


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "images"
    for name, content in {
        "cat/1.png": saved(scene(1)),
        "cat/2.png": saved(scene(2)),
        "dog/3 copy of 1.png": saved(scene(1)),
        "dog/4.jpg": saved(scene(2).resize((80, 60)), "JPEG", quality=60),
        "dog/5.png": saved(scene(5)),
    }.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def test_files_finds_copies_and_images_also_those_saved_again(folder):
    view = unwrap(ad.from_folder(folder))

    assert found_in(view, Similar.files("path")) == [(0, 2)]
    assert found_in(view, Similar.images("path")) == [(0, 2), (1, 3)]


@BOTH
def test_paths_start_at_the_root_or_the_table_or_the_working_directory(folder, monkeypatch, similar):
    paths = ["cat/1.png", "dog/5.png", "cat/../dog/3 copy of 1.png", str(folder / "cat/2.png"), "inner.png"]
    (folder / "inner.png").symlink_to("dog/5.png")
    (folder.parent / "alias").symlink_to(folder)
    (folder / "list.csv").write_text("\n".join(["file", *paths]))

    assert found_in(unwrap(ad.load(folder / "list.csv")), similar("file")) == [(0, 2), (1, 4)]
    assert found_in(view_of(file=paths), similar("file", root=folder.parent / "alias")) == [(0, 2), (1, 4)]
    monkeypatch.chdir(folder)
    assert found_in(view_of(file=paths), similar("file")) == [(0, 2), (1, 4)]


def test_each_folder_is_the_root_of_its_own_rows(folder):
    cats, dogs = (unwrap(ad.from_folder(folder / name, label=None)) for name in ("cat", "dog"))

    assert listed(duplicates.hits(dogs, cats, Similar.images("path"))) == [(0, 0), (1, 1)]


@BOTH
def test_a_cell_may_hold_the_bytes(folder, similar):
    one, five = saved(scene(1)), saved(scene(5))
    cells = [{"bytes": one, "path": "gone.png"}, {"bytes": five}, {"bytes": None, "path": "cat/1.png"}]

    assert found_in(view_of(image=cells), similar("image", root=folder)) == [(0, 2)]
    assert found_in(view_of(image=[one, five, five]), similar("image")) == [(1, 2)]


@BOTH
@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("cat/9.png", '"cat/9.png", named in row 1 .* is missing'),
        ("broken.png", "is missing"),
        ("../outside.png", "is outside the folder"),
        ("{outside}", "is outside the folder"),
        ("../images-2/outside.png", "is outside the folder"),
        ("link.png", "behind a link that leaves the folder"),
        ("linked/outside.png", "behind a link that leaves the folder"),
        ("cat", "not a regular file"),
        ("pipe", "not a regular file"),
        ("loop", "cannot be read"),
        ("a\0b", "cannot be read"),
        ("", "has no file in row 1"),
        (None, "has no file in row 1"),
    ],
)
def test_a_file_that_cannot_be_compared_is_an_error(tmp_path, similar, path, message):
    root, outside = tmp_path / "images", tmp_path / "outside.png"
    (root / "cat").mkdir(parents=True)
    for file in (outside, root / "good.png"):
        file.write_bytes(saved(Image.new("L", (4, 4))))
    for link, target in {"link.png": outside, "linked": tmp_path, "broken.png": "no", "loop": "loop"}.items():
        (root / link).symlink_to(target)
    os.mkfifo(root / "pipe")
    view = view_of(file=["good.png", path and path.format(outside=outside)])

    with pytest.raises(ad.InputError, match=message):
        found_in(view, similar("file", root=root))


@pytest.mark.parametrize("format", [None, "PNG", "JPEG", "EPS"])
def test_an_unreadable_image_is_an_error(tmp_path, format):
    content = saved(scene(1), format) if format else b"notes"
    (tmp_path / "bad.png").write_bytes(content[: len(content) // 2])

    with pytest.raises(ad.InputError, match='"bad.png", named in row 0 .* is not a readable image') as raised:
        found_in(view_of(file=["bad.png"]), Similar.images("file", root=tmp_path))
    assert ("no format" in str(raised.value)) == (format in (None, "EPS"))


def test_a_column_of_numbers_names_no_files():
    with pytest.raises(ad.InputError, match="neither paths nor bytes"):
        found_in(view_of(file=[1, 1]), Similar.files("file"))


def test_images_name_their_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "imagehash", None)

    with pytest.raises(ad.InputError, match=r"aner-db\[images\]"):
        alike([b""])


def test_flat_images_match_only_their_copies():
    flat = [Image.new("RGB", (40, 40), colour) for colour in ("black", "white", "red", "#fefefe", "white")]
    flat.append(flat[2].convert("L").convert("RGB"))  # as grey as the red one
    for level in (60, 120):
        flat.append(Image.new("L", (32, 32), level))
        flat[-1].putpixel((3, 7), level + 1)

    assert alike(list(map(saved, flat))) == [(1, 4)]


def test_drawings_that_are_too_plain_to_hash_are_told_apart_and_their_copies_found():
    y, x = np.mgrid[:128, :128] - 63.5
    levels = [
        x + 64,
        2 * x + 128,
        250 * (x // 32 % 2),
        250 * (np.hypot(x, y) < 30),
        250 * (np.hypot(x, y) < 36),
    ]
    drawings = [Image.fromarray(level.astype(np.uint8)) for level in levels]
    copies = [saved(drawing.resize((90, 90)), "JPEG", quality=70) for drawing in drawings]

    assert alike([*map(saved, drawings), *copies]) == [(n, n + 5) for n in range(5)]


def test_an_image_is_seen_as_a_viewer_shows_it():
    grey, exif = scene(1).convert("L"), Image.Exif()
    exif[0x0112] = 6  # to be turned a quarter
    ink = Image.new("RGBA", grey.size, "black")
    ink.putalpha(grey.point(lambda level: 255 - level))
    forms = [
        saved(grey),
        saved(ink),
        saved(Image.fromarray(np.asarray(grey).astype(np.uint16) * 200)),
        saved(Image.fromarray(np.asarray(grey, np.float32) / 255), "TIFF"),
        saved(grey.rotate(90, expand=True), "JPEG", exif=exif),
        saved(scene(1).convert("CMYK"), "JPEG"),
        saved(scene(1), "GIF"),
        saved(scene(1).resize((1200, 900)), "JPEG"),
    ]

    assert alike([*forms, saved(scene(2))]) == [(a, b) for a in range(8) for b in range(a + 1, 8)]


@pytest.mark.slow
@pytest.mark.parametrize("distance", [0, 5, 6, 20])
def test_images_equal_brute_force(distance):
    images = [Image.blend(scene(n % 3), scene(9), n // 3 / 25) for n in range(45)] + [scene(0)]
    hashes = list(map(imagehash.phash, images))
    gaps = {(i, j): a - b for i, a in enumerate(hashes) for j, b in enumerate(hashes) if i != j}
    scores = {pair: 1 - gap / 64 for pair, gap in gaps.items() if gap <= distance}
    column = pa.array(map(saved, images))

    assert_every_search_agrees({"image": column}, Similar.images("image", distance=distance), scores)


def test_files_that_differ_only_at_their_ends_are_not_equal(tmp_path):
    for name, end in {"a": b"1", "b": b"2", "c": b"1"}.items():
        (tmp_path / name).write_bytes(bytes(5 << 20) + end)
    data = ad.from_folder(tmp_path)
    for by in (ad.Similar.files("path"), ["sha256"]):
        assert ad.find_duplicates(data, by=by).to_pylist() == [{"row_id": 0, "other_row_id": 2, "score": 1}]


def test_a_white_drawing_on_a_clear_ground_is_seen():
    icons = [Image.new("RGBA", (120, 90), "white") for _ in range(2)]
    for seed, icon in enumerate(icons):
        icon.putalpha(scene(seed).convert("L"))

    assert alike([*map(saved, icons), saved(icons[0].resize((80, 60)))]) == [(0, 2)]


def test_a_mask_of_zeros_and_ones_is_found_in_another_format():
    masks = [scene(seed).convert("L").point(lambda level: level > 128) for seed in range(2)]
    films = [saved(Image.new("L", (120, 90)), "TIFF", save_all=True, append_images=[m]) for m in masks]

    assert alike([*map(saved, masks), saved(masks[0], "BMP"), *films]) == [(0, 2)]


def test_paths_that_were_written_on_windows(folder):
    view = view_of(path=["cat\\1.png", "cat\\2.png", "dog\\3 copy of 1.png"])

    assert found_in(view, Similar.files("path", root=folder)) == [(0, 2)]
    with pytest.raises(ad.InputError, match="is outside the folder"):
        found_in(view_of(path=["..\\dog\\5.png"]), Similar.files("path", root=folder / "cat"))
