"""Pictures as vectors, and search by picture."""

import os
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin import _core
from nearkin._arrays import check_count, check_threads
from nearkin._index import Index
from nearkin._pictures import Picture, as_pictures, each_picture, is_path
from nearkin._tables import warn_of

Path: TypeAlias = str | os.PathLike[str]

# Pictures in memory are embedded whenever this many of their bytes have gathered.
_BATCH_BYTES = 1 << 28


def embed_images(
    paths: Any, *, model: Path | None = None, crop: bool = False, threads: int | None = None
) -> NDArray[np.float32]:
    """The DINOv2 features of pictures, one row for each.

    `paths` is one picture, any number of them, or a folder, whose pictures at every depth are taken in order of path. A
    picture is a path, a file's bytes, a PIL image, or an array of height × width × channels in the order RGB. One that
    cannot be read gives a warning and a row of NaN, so that rows and pictures stay in step. `model` is a name on the
    Hugging Face hub or a folder; the default, facebook/dinov2-small, is downloaded on first use. With `crop`, only the
    central square counts, as in `transformers`.
    """
    parts: list[NDArray[np.float32]] = []
    for batch in [os.fsdecode(paths)] if is_path(paths) else _batches(each_picture(paths)):
        embedded = _core.embed_images(batch, sum(map(len, parts)), as_model(model), crop, check_threads(threads))
        warn_of(embedded["warnings"])
        parts.append(embedded["rows"])
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _batches(pictures: Iterator[Picture]) -> Iterator[list[Picture]]:
    batch: list[Picture] = []
    held = 0
    for picture in pictures:
        if held > _BATCH_BYTES:
            yield batch
            batch, held = [], 0
        batch.append(picture)
        held += picture.nbytes if isinstance(picture, np.ndarray) else len(picture)
    yield batch


def index_images(folder: Path, output: Path, *, model: Path | None = None, threads: int | None = None) -> Index:
    """Indexes the pictures under `folder` and saves the index. Doing it again embeds only new and changed files."""
    indexed = _core.index_images(os.fsdecode(folder), os.fsdecode(output), as_model(model), check_threads(threads))
    warn_of(indexed["warnings"])
    return Index._around(indexed["index"])


def search_images(
    index: Index, paths: Any, k: int = 10, *, model: Path | None = None, sheet: Path | None = None
) -> dict[str | int, list[tuple[str, float]]]:
    """For each readable query, the names and distances of the k nearest pictures of the index, nearest first.

    The queries are whatever `embed_images` takes. A file goes by its name, and any other picture by its position.
    `sheet` names a file for a page that shows each query beside its matches.
    """
    pictures = as_pictures(paths)
    page = None if sheet is None else os.fsdecode(sheet)
    found = _core.search_images(index._core, pictures, check_count(k, "k"), as_model(model), page, index.threads)
    warn_of(found["warnings"])
    return {
        query["position"] if query["name"] is None else query["name"]: list(
            zip(query["names"], query["distances"], strict=True)
        )
        for query in found["queries"]
    }


def as_model(model: Path | None) -> str | None:
    return None if model is None else os.fsdecode(model)
