"""Files, bytes, PIL images and arrays, as pictures for the extension."""

import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin import _core

# Height × width × channels.
Pixels: TypeAlias = NDArray[np.uint8] | NDArray[np.uint16]
# A file's path, its bytes, or pixels.
Picture: TypeAlias = str | bytes | Pixels

_CHANNELS = (1, 2, 3, 4)
_MODES_AS_THEY_ARE = ("L", "LA", "RGB", "RGBA")


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def are_pictures(rows: Any) -> bool:
    """Whether this is a folder, a picture or a list of pictures, and so no table."""
    items = rows if isinstance(rows, list | tuple) else [rows]
    if items and all(map(is_path, items)):
        return _core.are_pictures(as_pictures(rows))
    # One two-dimensional array is a table, and a list of them cannot be.
    least_axes = 2 if items is rows else 3
    first = next((item for item in items if not is_path(item)), None)
    # Every picture file holds a zero byte, and no cell of text does.
    is_file = isinstance(first, bytes | bytearray | memoryview) and 0 in first
    return is_file or _is_pil(first) or (isinstance(first, np.ndarray) and least_axes <= first.ndim <= 4)


def as_pictures(given: Any) -> str | list[Picture]:
    """The path of a folder or a file, or else a list."""
    return os.fsdecode(given) if is_path(given) else list(each_picture(given))


def each_picture(given: Any) -> Iterator[Picture]:
    """One picture, or each of several."""
    if hasattr(given, "__array__") and not _is_pil(given) and np.asarray(given).dtype.kind not in "OSTU":
        given = np.asarray(given)
        if given.ndim == 3 and given.shape[2] not in _CHANNELS and given.shape[0] in (3, 4):
            raise ValueError(
                f"an array of shape {given.shape} could be one picture with its channels first, or {len(given)} grey "
                "ones; give [array] for the first, or list(array) for the second"
            )
        is_one = given.ndim < 3 or (given.ndim == 3 and given.shape[2] in _CHANNELS)
    else:
        is_one = isinstance(given, bytes | bytearray | memoryview) or hasattr(given, "read")
    return map(_as_picture, [given] if is_one or not isinstance(given, Iterable) else given)


def _as_picture(item: Any) -> Picture:
    if is_path(item):
        return os.fsdecode(item)
    if isinstance(item, bytes | bytearray | memoryview):
        return bytes(item)
    if _is_pil(item):
        return _of_pil(item)
    if hasattr(item, "read"):
        return bytes(item.read())
    if not hasattr(item, "__array__"):
        raise TypeError(f"a picture is a path, a file's bytes, a PIL image or an array, not {type(item).__name__}")
    return _of_array(np.asarray(item))


def _is_pil(item: Any) -> bool:
    # Whoever has a PIL image has imported PIL.
    return "PIL.Image" in sys.modules and isinstance(item, sys.modules["PIL.Image"].Image)


def _of_pil(image: Any) -> Pixels:
    from PIL import ImageOps

    image = ImageOps.exif_transpose(image)
    is_deep = image.mode.startswith(("I", "F"))
    if not is_deep and (image.mode not in _MODES_AS_THEY_ARE or "transparency" in image.info):
        image = image.convert("RGBA")
    return _of_array(np.asarray(image))


def _of_array(array: NDArray[Any]) -> Pixels:
    if array.ndim == 2:
        array = array[:, :, np.newaxis]
    elif array.ndim == 3 and array.shape[2] not in _CHANNELS and array.shape[0] in _CHANNELS:
        array = np.moveaxis(array, 0, 2)
    if array.ndim != 3 or array.shape[2] not in _CHANNELS or array.size == 0:
        raise ValueError(f"a picture is height × width, with up to 4 channels, but this array's shape is {array.shape}")
    if array.dtype.kind not in "buif":
        raise TypeError(f"a picture's pixels are numbers, but this array holds {array.dtype}")
    if array.dtype != np.uint8:
        low, high = array.min(), array.max()
        if not (low >= 0 and high <= 65535):
            raise ValueError(
                f"a picture's pixels run from 0 to 1, 255 or at most 65535, but these run from {low} to {high}"
            )
        # Resampling in floating point overshoots a little.
        if array.dtype.kind in "bf" and high < 2:
            array, high = np.minimum(array, 1).astype(np.float32) * 255, 255
        if array.dtype.kind == "f":
            array = np.rint(array)
        if high > 255 or array.dtype.str[1:] == "u2":
            return np.ascontiguousarray(array, np.uint16)
    return np.ascontiguousarray(array, np.uint8)
