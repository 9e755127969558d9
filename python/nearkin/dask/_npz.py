"""Files of named arrays, with a checksum for each and no pickles."""

import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray


@contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    """A file that takes its name once it is whole and on the disk."""
    partial = f"{path}.{uuid.uuid4().hex}.partial"
    try:
        with open(partial, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(partial)
    sync_folder(os.path.dirname(path))


def sync_folder(folder: str) -> None:
    """Not every system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_arrays(path: str, arrays: Mapping[str, Any]) -> None:
    if any(array.dtype.hasobject for array in arrays.values()):
        raise TypeError(f"{path}: only arrays of numbers, dates and text can be saved")
    with replacing(path) as file:
        np.savez(file, **arrays)


def read_arrays(path: str) -> dict[str, NDArray[Any]]:
    with open(path, "rb") as file:
        try:
            with np.load(file, allow_pickle=False) as archive:
                # NumPy may stop short of an array's end, where its checksum is compared.
                if archive.zip.testzip() is not None:
                    raise ValueError("a checksum does not match")
                return dict(archive)
        except MemoryError:
            raise
        except Exception as error:
            # Which exception it is depends on the byte.
            raise ValueError(f"{path}: the file is damaged: {error}") from None
