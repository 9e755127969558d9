"""A small model over many queries: the model goes to the workers, and the rows stay where they are."""

from copy import copy
from typing import Any, Protocol

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import delayed

from nearkin._tables import Reading
from nearkin.dask._partitions import opened


class Model(Protocol):
    """What is used here of `nearkin.Model`, besides the method that is named."""

    threads: int | None

    @property
    def classes(self) -> Any: ...


def map_rows(model: Model, method: str, rows: Any, reading: Reading) -> Any:
    """For a frame, a series or a frame with its index and partitions. For an array, an array."""
    classes = model.classes
    if method == "predict_proba" and classes is None:
        raise ValueError("only classes have probabilities, and this model is a regression")
    # Dask runs a task on each of a worker's threads. As one node of the graph, the model is sent to each worker once.
    sent = copy(model)
    sent.threads = model.threads or 1
    arguments, rows = (delayed(sent, traverse=False), method, dict(reading)), opened(rows)
    if isinstance(rows, dd.DataFrame):
        return rows.map_partitions(_predict_frame, *arguments, meta=_predict_frame(rows._meta, model, method, {}))
    meta = _predict([], model, method, {})
    shape: dict[str, Any] = {"drop_axis": 1} if meta.ndim == 1 else {"chunks": (rows.chunks[0], meta.shape[1:])}
    return da.map_blocks(_predict, rows, *arguments, meta=meta, **shape)


def _predict(rows: Any, model: Model, method: str, reading: Reading) -> Any:
    if len(rows):
        return getattr(model, method)(rows, **reading)
    classes = model.classes
    return np.empty(0) if classes is None else classes[:0] if method == "predict" else np.empty((0, len(classes)))


def _predict_frame(frame: Any, model: Model, method: str, reading: Reading) -> Any:
    result = _predict(frame, model, method, reading)
    if result.ndim == 1:
        return pd.Series(result, frame.index, name="prediction")
    return pd.DataFrame(result, frame.index, pd.Index(np.asarray(model.classes)))
