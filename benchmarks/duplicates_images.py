"""Precision and recall of Similar.images at each distance, on real pictures with planted copies.

The pictures are those that scikit-image and scikit-learn ship, whole and cut into tiles that do not overlap,
and MNIST's digits as a hard case. Needs the `benchmark` extra.
"""

from __future__ import annotations

import argparse
import gzip
import importlib.resources
import io
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
from duplicates import real_data
from PIL import Image, ImageEnhance
from sklearn.datasets import load_sample_images

import aner_db as ad

DISTANCES = (2, 4, 6, 8, 10, 12)
# Photographs and scans, one of each scene; the package's drawings are left out.
SHIPPED = (
    "astronaut.png brick.png camera.png cell.png chelsea.png clock_motion.png coffee.png coins.png grass.png "
    "gravel.png hubble_deep_field.jpg ihc.png microaneurysms.png moon.png motorcycle_left.png page.png "
    "retina.jpg rocket.jpg text.png"
)


def saved(picture: Image.Image, format: str = "PNG", **options: int) -> bytes:
    picture.save(file := io.BytesIO(), format, compress_level=1, **options)
    return file.getvalue()


def scaled(picture: Image.Image, across: float, down: float) -> Image.Image:
    return picture.resize((round(picture.width * across), round(picture.height * down)), Image.BILINEAR)


def cropped(picture: Image.Image, share: float) -> Image.Image:
    return picture.crop((0, 0, round(picture.width * (1 - share)), round(picture.height * (1 - share))))


COPIES: dict[str, Callable[[Image.Image], bytes]] = {
    "half the size": lambda picture: saved(scaled(picture, 0.5, 0.5)),
    "stretched": lambda picture: saved(scaled(picture, 1.3, 0.8)),
    "JPEG 75": lambda picture: saved(picture, "JPEG", quality=75),
    "JPEG 30": lambda picture: saved(picture, "JPEG", quality=30),
    "half, JPEG 60": lambda picture: saved(scaled(picture, 0.5, 0.5), "JPEG", quality=60),
}
EDITS: dict[str, Callable[[Image.Image], bytes]] = {
    "20% brighter": lambda picture: saved(ImageEnhance.Brightness(picture).enhance(1.2)),
    "3% cropped": lambda picture: saved(cropped(picture, 0.03)),
    "10% cropped": lambda picture: saved(cropped(picture, 0.1)),
    "mirrored": lambda picture: saved(picture.transpose(Image.FLIP_LEFT_RIGHT)),
}


def collections(data: Path) -> Iterator[tuple[str, list[Image.Image]]]:
    folder = importlib.resources.files("skimage") / "data"
    whole = [Image.open(folder / name).convert("RGB") for name in SHIPPED.split()]
    whole += map(Image.fromarray, load_sample_images().images)
    yield "photographs", whole
    tiles = [
        picture.crop((x, y, x + 128, y + 128))
        for picture in whole
        for x, y in product(range(0, picture.width - 127, 128), range(0, picture.height - 127, 128))
    ]
    yield "tiles of them", list({tile.tobytes(): tile for tile in tiles}.values())
    faces = np.load(folder / "lfw_subset.npy")[:100]
    yield "faces of 25 by 25", [Image.fromarray((255 * face).astype(np.uint8)) for face in faces]
    if (path := data / "mnist" / "t10k-images-idx3-ubyte.gz").exists():
        digits = np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=16).reshape(-1, 28, 28)
        yield "digits", list(map(Image.fromarray, digits[:1000]))


def report(name: str, pictures: list[Image.Image]) -> None:
    """Each changed picture is looked up among the originals. Finding any but its own is a false pair."""
    changes, count = COPIES | EDITS, len(pictures)
    originals = ad.load(pa.table({"image": list(map(saved, pictures))}))
    changed = ad.load(pa.table({"image": [change(one) for change in changes.values() for one in pictures]}))
    print(f"\n{count:,} {name}\n\n| Distance | Precision | Recall | {' | '.join(changes)} |")
    print("| --- " * (3 + len(changes)) + "|")
    for distance in DISTANCES:
        found = ad.find_duplicates(changed, originals, by=ad.Similar.images("image", distance=distance))
        kinds, owners = np.divmod(found["row_id"].to_numpy(), count)
        is_true = owners == found["other_row_id"].to_numpy()
        recalls = np.bincount(kinds[is_true], minlength=len(changes)) / count
        precision = is_true[kinds < len(COPIES)].mean()
        figures = (f"{figure:.3f}" for figure in (precision, recalls[: len(COPIES)].mean(), *recalls))
        print(f"| {distance} | {' | '.join(figures)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=real_data(), help="the real data sets, for MNIST")
    parser.add_argument("--quick", action="store_true", help="a few pictures: shows that it runs")
    arguments = parser.parse_args()
    print(f"Precision and recall count the first {len(COPIES)} kinds of copy; the other columns are recalls.")
    for name, pictures in collections(arguments.data):
        report(name, pictures[: 3 if arguments.quick else None])
