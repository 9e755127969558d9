"""A collection as a folder: a manifest, and one generation of shards that it names."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from distributed import get_client, wait

from nearkin._files import load
from nearkin.dask._collection import Collection, Options, placed
from nearkin.dask._encoder import Encoder
from nearkin.dask._npz import read_arrays, replacing, sync_folder, write_arrays
from nearkin.dask._placement import room_for
from nearkin.dask._shard import SavedShard, save_shard
from nearkin.neighbors._metrics import Reduction

_MANIFEST = "nearkin.json"
_VERSION = 1
_GENERATION = "shards-"


def save(collection: Collection, owner: Mapping[str, Any], folder: str | os.PathLike[str]) -> Collection:
    """`owner` is what the index or the estimator wants back. Returns the collection as it now lies in the files."""
    folder, client = Path(folder).resolve(), get_client()
    with _next_generation(folder) as data:
        stems = [_stem(data, number) for number in range(len(collection.shards))]
        futures = client.map(save_shard, [shard.future for shard in collection.shards], stems, pure=False)
        try:
            # No worker may still be writing when a failure takes the folder away.
            wait(futures)
        except BaseException:
            client.cancel(futures)
            raise
        headers = client.gather(futures)
        if missing := [stem for stem in stems if not os.path.exists(f"{stem}.npz")]:
            raise OSError(f"{missing[0]}.npz was written by a worker, but is not here; save to a folder that all share")
        collection.encoder.prototype.save(data / "prototype.nk")
        state = _fields(collection)
        state |= {
            "encoder": _fields(collection.encoder) | {"prototype": None},
            "options": collection.options._asdict(),
            "shards": headers,
        }
        _write_state(data / "collection.npz", {"collection": state, "owner": owner})
    return _on_cluster(collection, folder / data.name, headers)


def read(folder: str | os.PathLike[str], threads: int | None) -> tuple[Collection, dict[str, Any]]:
    folder = Path(folder).resolve()
    data = folder / _generation_in(folder)
    saved = _read_state(data / "collection.npz")
    state = saved["collection"]
    encoder, options = state["encoder"], Options(**state["options"])
    reduction = encoder["reduction"] and Reduction(**encoder["reduction"])
    encoder = Encoder(**encoder | {"prototype": load(data / "prototype.nk", threads=1), "reduction": reduction})
    options = options._replace(threads=threads or options.threads)
    collection = Collection(**state | {"encoder": encoder, "options": options, "shards": ()})
    return _on_cluster(collection, data, state["shards"]), saved["owner"]


def _stem(data: Path, number: int) -> str:
    return str(data / f"{number:05}")


def _on_cluster(collection: Collection, data: Path, headers: list[str]) -> Collection:
    room, threads = room_for(1, None), collection.options.threads
    futures = [room.submit(at, SavedShard, _stem(data, at), header, threads) for at, header in enumerate(headers)]
    return replace(collection, shards=[shard for shard in placed(futures) if shard])


@contextmanager
def _next_generation(folder: Path) -> Iterator[Path]:
    """A folder to fill. One rename then makes it the saved collection, so until that any earlier one stays whole."""
    token, has_earlier = uuid.uuid4().hex[:16], (folder / _MANIFEST).exists()
    if not has_earlier and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(f"{folder} holds something other than a saved index; give a new or an empty folder")
    home = folder if has_earlier else folder.with_name(f".{folder.name}.{token}.partial")
    data, is_named = home / f"{_GENERATION}{token}", False
    try:
        home.mkdir(exist_ok=has_earlier)
        data.mkdir()
        yield data
        earlier = _generation_in(folder) if has_earlier else None
        with replacing(str(home / _MANIFEST)) as file:
            file.write(json.dumps({"version": _VERSION, "generation": data.name}).encode())
            is_named = has_earlier
        if earlier is None:
            home.replace(folder)
            sync_folder(str(folder.parent))
        else:
            shutil.rmtree(folder / earlier, ignore_errors=True)
    except BaseException:
        if not is_named:
            shutil.rmtree(data if has_earlier else home, ignore_errors=True)
        raise


def _generation_in(folder: Path) -> str:
    path = folder / _MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        version, generation = int(manifest["version"]), str(manifest["generation"])
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path}: the file is damaged: {error}") from None
    if version > _VERSION:
        raise ValueError(f"{path}: its format version is {version}, which needs a newer nearkin")
    if not (generation.startswith(_GENERATION) and generation.removeprefix(_GENERATION).isalnum()):
        raise ValueError(f"{path}: the file is damaged: it names no folder of shards")
    return generation


def _fields(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in fields(instance)}


def _write_state(path: Path, state: Mapping[str, Any]) -> None:
    """As JSON, with the arrays beside it."""
    arrays: dict[str, Any] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, Reduction):
            return _fields(value)
        if isinstance(value, np.generic | range):
            return list(value) if isinstance(value, range) else value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"{value!r:.60} cannot be saved: only numbers, text and arrays of them can")
        if value.dtype == object:
            return {"nearkin objects": value.tolist()}
        arrays[name := str(len(arrays))] = value
        return {"nearkin array": name}

    text = json.dumps(state, default=plain)
    write_arrays(str(path), arrays | {"json": np.frombuffer(text.encode(), np.uint8)})


def _read_state(path: Path) -> dict[str, Any]:
    arrays = read_arrays(str(path))

    def restored(value: dict[str, Any]) -> Any:
        if "nearkin objects" in value:
            return np.array(value["nearkin objects"], object)
        return arrays[value["nearkin array"]] if "nearkin array" in value else value

    try:
        return dict(json.loads(arrays["json"].tobytes(), object_hook=restored))
    except KeyError:
        raise ValueError(f"{path}: this is not the file that was saved here") from None
