"""From a partition to rows, in the same way on every worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import assert_all_finite

from nearkin._arrays import as_matrix, as_rows
from nearkin._ids import as_ids
from nearkin._index import Index
from nearkin._tables import as_data, warn_of
from nearkin.dask._graphs import naming
from nearkin.dask._rows import Rows
from nearkin.dask._statistics import scaled_rows
from nearkin.neighbors._boundary import Scaling
from nearkin.neighbors._inputs import check_sample_weight
from nearkin.neighbors._metrics import Reduction

# What the name of a column beside the rows starts with, if it is an attribute.
ATTRIBUTE = "attribute "


@dataclass(frozen=True, eq=False)
class Encoder:
    # An index without rows, which has the metric and reads tables.
    prototype: Index
    columns: int
    row_bytes: int
    # The columns of a table that hold the ids and the attributes, unless those come beside it.
    id_column: str | None = None
    attribute_columns: Sequence[str] = ()
    # An estimator's rows are scaled and then reduced.
    scaling: Scaling | None = None
    reduction: Reduction | None = None
    classes: NDArray[Any] | None = None

    def matrix(self, X: Any) -> NDArray[Any]:
        if not len(X):
            return np.empty((0, self.columns), np.uint8)
        values = table_values(self.prototype, X) if self.reduction is None else scaled_rows(X, self.scaling)
        if values.shape[1] != self.columns:
            raise ValueError(f"the rows have {values.shape[1]} columns, but the stored rows have {self.columns}")
        values = values if self.reduction is None else as_matrix(self.reduction.apply(values))
        # This finds nothing, but refuses what the metric cannot measure while the row can still be named.
        self.prototype._core.at_most(as_rows(values, "X"), 1, None, 1)
        return values


def table_values(prototype: Index, X: Any) -> NDArray[Any]:
    """In the narrowest type that they came in."""
    if prototype._reads_as_table(X):
        values, warnings = prototype._core.queries(as_data(X, {}), 1)
        warn_of(warnings)
        return values
    return X if getattr(X, "dtype", None) in (np.float16, np.int8) else as_matrix(X)


def query_rows(X: Any, beside: Mapping[str, Any], encoder: Encoder) -> Rows:
    _check_sizes(X, beside)
    return Rows(encoder.matrix(X), targets=_targets(beside["y"], encoder.classes) if "y" in beside else None)


def stored_rows(encoder: Encoder, X: Any, beside: Mapping[str, Any], number: int, first: int) -> Rows:
    """Partition `number`, whose first row gets the position `first`."""
    with naming(number):
        rows, positions = query_rows(X, beside, encoder), np.arange(first, first + len(X))
        ids = beside.get("ids", positions if encoder.id_column is None else None)
        given = {name.removeprefix(ATTRIBUTE): one for name, one in beside.items() if name.startswith(ATTRIBUTE)}
        attributes = given or {name: _column(X, name) for name in encoder.attribute_columns}
        weights = beside.get("sample_weight")
        return rows._replace(
            positions=positions,
            ids=id_array(_column(X, str(encoder.id_column)) if ids is None else ids),
            attributes={name: _attribute(values) for name, values in attributes.items()},
            weights=None if weights is None else check_sample_weight(weights, len(X), may_vanish=True),
        )


def id_array(ids: Any) -> NDArray[Any]:
    ids = as_ids(ids)
    return np.array(ids, object) if isinstance(ids, list) else ids


def _check_sizes(X: Any, beside: Mapping[str, Any]) -> None:
    for name, column in beside.items():
        if len(column) != len(X):
            raise ValueError(f"X has {len(X)} rows, but {name} has {len(column)}. Take both from one collection.")


def _column(table: Any, name: str) -> Any:
    """As on one machine, names match whatever their case, and a pandas index is a column."""
    for known in getattr(table, "column_names", getattr(table, "columns", ())):
        if str(known).strip().casefold() == name.strip().casefold():
            return table[known]
    for level, known in enumerate(table.index.names if hasattr(table, "iloc") else ()):
        if name == (f"__index_level_{level}__" if known is None else str(known)):
            return table.index.get_level_values(level)
    raise ValueError(f'there is no column "{name}", which the rows of this index need')


def _attribute(values: Any) -> NDArray[Any]:
    """Only as objects do whole numbers stay so beside a missing value."""
    if isinstance(getattr(values, "dtype", None), np.dtype):
        array = np.asarray(values)
        return np.asarray(array, {"M": "datetime64[us]", "U": "object"}.get(array.dtype.kind))
    listed = values.to_pylist() if hasattr(values, "to_pylist") else values
    return np.fromiter(listed, object, len(values))


def labels_of(y: Any) -> NDArray[Any]:
    """A column for each output."""
    # Nullable columns of numbers would otherwise become objects.
    labels = pd.DataFrame(np.asarray(y)).infer_objects().to_numpy()
    if pd.isna(labels).any():
        raise ValueError("y has a missing value")
    return np.asarray(labels)


def _targets(y: Any, classes: NDArray[Any] | None) -> NDArray[Any]:
    labels = labels_of(y)
    if classes is None:
        targets = np.array(as_matrix(labels, "y"), np.float64)
        assert_all_finite(targets, input_name="y")
        return targets
    # A label that the training rows lack gets the code -1, which no prediction has.
    return np.asarray(pd.Index(classes).get_indexer(pd.Index(labels[:, 0]))).astype(np.uint32)[:, None]
