"""The picture sets of the image benchmark and its checks: Tux Paint's stamps, altered copies of them, and Omniglot."""

import hashlib
import os
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from PIL import Image, ImageOps

# From Debian's tuxpaint-stamps-default.
STAMPS = Path("/usr/share/tuxpaint/stamps")


def stamps() -> list[Path]:
    return sorted(STAMPS.rglob("*.png"))


def on_white(picture: Image.Image) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA")).convert("RGB")


def save_half(picture: Image.Image, path: Path) -> None:
    size = max(1, picture.width // 2), max(1, picture.height // 2)
    picture.resize(size, Image.Resampling.LANCZOS).save(f"{path}.png", compress_level=1)


def save_crop(picture: Image.Image, path: Path) -> None:
    left, top = round(picture.width / 10), round(picture.height / 10)
    picture.crop((left, top, picture.width - left, picture.height - top)).save(f"{path}.png", compress_level=1)


def save_jpeg(picture: Image.Image, path: Path) -> None:
    on_white(picture).save(f"{path}.jpg", quality=50)


ALTERATIONS: dict[str, Callable[[Image.Image, Path], None]] = {
    "Half size": save_half,
    "Central 80%": save_crop,
    "JPEG, quality 50": save_jpeg,
}


def is_same(first: Path, second: Path) -> bool:
    """Whether two stamps are identical or mirrored. The package names some mirrors, which it drew separately."""

    def digests(path: Path) -> set[bytes]:
        picture = on_white(Image.open(path))
        return {hashlib.sha256(view.tobytes()).digest() for view in (picture, ImageOps.mirror(picture))}

    return str(first).replace("_mirror", "") == str(second).replace("_mirror", "") or digests(first) == digests(second)


def omniglot_runs(scratch: Path) -> Iterator[tuple[Path, Path, dict[str, str]]]:
    """For each one-shot run: a folder of classes, a folder of queries, and the class of each query."""
    zipfile.ZipFile(Path(os.environ["NEARKIN_TEST_DATA"]) / "omniglot/all_runs.zip").extractall(scratch)
    for run in sorted(scratch.glob("run*")):
        for example in list((run / "training").glob("*.png")):
            example.with_suffix("").mkdir()
            example.rename(example.with_suffix("") / example.name)
        pairs = (map(Path, line.split()) for line in (run / "class_labels.txt").read_text().splitlines())
        yield run / "training", run / "test", {query.name: example.stem for query, example in pairs}
