"""Pictures as vectors, and search by picture."""

import os
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin import _core
from nearkin._arrays import check_count, check_threads
from nearkin._index import Index
from nearkin._tables import as_paths, warn_of

Path: TypeAlias = str | os.PathLike[str]


def embed_images(
    paths: Path | Iterable[Path], *, model: Path | None = None, threads: int | None = None
) -> NDArray[np.float32]:
    """The DINOv2 features of pictures, one row for each.

    `paths` is any number of files, one file, or a folder, whose pictures at every depth are taken in order of path. A
    file that cannot be read gives a warning and a row of NaN, so that rows and files stay in step. `model` is a name on
    the Hugging Face hub or a folder; the default, facebook/dinov2-small, is downloaded on first use.
    """
    rows, skipped = _core.embed_images(as_paths(paths), as_model(model), check_threads(threads))
    warn_of(skipped)
    return rows


def index_images(folder: Path, output: Path, *, model: Path | None = None, threads: int | None = None) -> Index:
    """Indexes the pictures under `folder` and saves the index. Doing it again embeds only new and changed files."""
    core, skipped = _core.index_images(
        os.fsdecode(folder), os.fsdecode(output), as_model(model), check_threads(threads)
    )
    warn_of(skipped)
    return Index._around(core)


def search_images(
    index: Index, paths: Path | Iterable[Path], k: int = 10, *, model: Path | None = None
) -> dict[str, list[tuple[str, float]]]:
    """For each readable query, the names and distances of the k nearest pictures of the index, nearest first."""
    found, skipped = _core.search_images(
        index._core, as_paths(paths), check_count(k, "k"), as_model(model), index.threads
    )
    warn_of(skipped)
    return dict(found)


def as_model(model: Path | None) -> str | None:
    return None if model is None else os.fsdecode(model)
