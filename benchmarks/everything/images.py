"""The calls on pictures. There are 10, 40 and 400 of Tux Paint's stamps, in five folders."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import nearkin
from benchmarks.everything.inputs import Case, Inputs
from benchmarks.pictures import stamps


def folder(data: Inputs) -> Path:
    def fill(path: Path) -> None:
        for number, stamp in enumerate(stamps()[::2][: max(10, data.rows // 800)]):
            (path / f"class {number % 5}").mkdir(parents=True, exist_ok=True)
            shutil.copy(stamp, path / f"class {number % 5}" / f"{number}.png")

    return data.saved("pictures", fill)


def album(data: Inputs) -> Path:
    return data.saved("album.nk", partial(nearkin.index_images, folder(data)))


def embedding(data: Inputs) -> Callable[[], Any]:
    return partial(nearkin.embed_images, sorted(folder(data).rglob("*.png")))


def indexing(data: Inputs) -> Callable[[], Any]:
    return lambda: (data.out.unlink(missing_ok=True), nearkin.index_images(folder(data), data.out))


def cases() -> Iterator[Case]:
    query = stamps()[1]
    yield Case("`embed_images`", embedding)
    yield Case("`index_images`", indexing, "embedding", embedding)
    yield Case("The same again, unchanged", lambda data: partial(nearkin.index_images, folder(data), album(data)))
    yield Case("`search_images`", lambda data: partial(nearkin.search_images, nearkin.load(album(data)), query, k=5))
    yield Case("`fit`, pictures", lambda data: partial(nearkin.fit, folder(data)), "embedding", embedding)
    yield Case("`Model.predict`, one picture", lambda data: partial(nearkin.fit(folder(data)).predict, [query]))
