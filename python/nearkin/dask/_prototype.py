"""What an index must know of all its rows before it builds a shard: their columns, and the metric's parameters."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.base import compute

from nearkin._index import Index
from nearkin._tables import names
from nearkin.dask._encoder import Encoder, table_values
from nearkin.dask._graphs import constant, naming, reduced, task
from nearkin.dask._partitions import Partitions
from nearkin.dask._statistics import estimated_parameters, merged, moments_of

# The roles of a table's columns are inferred from this many of its first rows.
_HEAD = 10_000
# Under "gower", a column that is constant in the first rows may vary in later ones.
_UNMEASURED = ("id", "free text", "dropped")


def encoder_for(partitions: Partitions, options: Mapping[str, Any]) -> Encoder:
    """`options` are those of `nearkin.Index`."""
    number = next(number for number, size in enumerate(partitions.sizes) if size)

    def from_head(**changes: Any) -> Encoder:
        encoder: Encoder = task(_of_head, partitions.parts[number], number, constant({**options, **changes})).compute()
        return encoder

    if options["metric"] == "mahalanobis" and options["matrix"] is None:
        plain = constant(from_head(metric="euclidean"))
        each = [task(_moments, part, plain, number) for number, part in enumerate(partitions.parts)]
        moments = reduced(merged, each).compute()
        return from_head(matrix=estimated_parameters("mahalanobis", moments, None)["VI"])
    encoder = from_head()
    return _with_all_ranges(encoder, partitions, options) if options["metric"] == "gower" else encoder


def warn_of_rounding(X: Any, encoder: Encoder) -> None:
    """Unless it is told not to, Dask turns any column of objects in a pandas frame into text."""
    vectors = {name for name, role in encoder.prototype._core.roles() if role == "vector"}
    for name, dtype in X.dtypes.items() if isinstance(X, dd.DataFrame) else ():
        if str(name) in vectors and isinstance(dtype, pd.StringDtype):
            warnings.warn(
                f'column "{name}" holds its vectors as text. If Dask made that of a pandas frame, they are rounded: '
                "give that frame itself, or turn Dask's setting dataframe.convert-string off",
                stacklevel=4,
            )


def _of_head(X: Any, number: int, options: Mapping[str, Any]) -> Encoder:
    with naming(number):
        return _of_rows(X.iloc[:_HEAD] if hasattr(X, "iloc") else X[:_HEAD], options)


def _of_rows(X: Any, options: Mapping[str, Any]) -> Encoder:
    prototype = Index(X, **options, threads=1)
    values = table_values(prototype, X)
    prototype.remove(prototype.ids)
    id_column = next((name for name, role in prototype._core.roles() if role == "id"), None)
    return Encoder(prototype, values.shape[1], values[0].nbytes, id_column, names(options.get("attributes") or ()))


def _moments(X: Any, encoder: Encoder, number: int) -> Any:
    with naming(number):
        return moments_of(encoder.matrix(X), pairwise=True)


def _with_all_ranges(encoder: Encoder, partitions: Partitions, options: Mapping[str, Any]) -> Encoder:
    """Gower's distance needs each column's range and categories, which a few rows of each partition show."""
    roles = {name: role for name, role in encoder.prototype._core.roles() if role not in _UNMEASURED}
    categorical = [name for name, role in roles.items() if role == "category"]
    each = [task(_extremes, [part], list(roles), categorical) for part in partitions.parts]
    (rows,) = compute(reduced(_extremes, each, list(roles), categorical))
    if not roles:
        return _of_rows(rows.to_numpy(), options)
    used = [name for name, role in roles.items() if role != "constant" or rows[name].nunique() > 1]
    whole = _of_rows(rows[used], {"metric": "gower", "columns": used, "categorical": categorical})
    return Encoder(whole.prototype, whole.columns, whole.row_bytes, encoder.id_column, encoder.attribute_columns)


def _extremes(tables: Sequence[Any], used: list[str], categorical: list[str]) -> Any:
    """The rows that hold the least or the greatest value of a column, or the first of a category."""
    frames = [pd.DataFrame(one.to_pandas() if hasattr(one, "to_pandas") else one).rename(columns=str) for one in tables]
    frame = pd.concat([one for one in frames if len(one)] or frames[:1], ignore_index=True)
    frame = frame[[name for name in frame.columns if name in used or not used]]
    wanted = np.zeros(len(frame), bool)
    for name, column in frame.items():
        if name in categorical or column.dtype.kind not in "iufmM":
            wanted |= ~column.duplicated().to_numpy()
        elif column.notna().any():
            wanted[[column.argmin(), column.argmax()]] = True
    return frame[wanted]
