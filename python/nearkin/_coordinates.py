"""A path or a data frame as the queries of an index, or as its new rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from nearkin import _core
from nearkin._arrays import Matrix, Positions, as_matrix
from nearkin._tables import as_data, is_path, warn_of


class Coordinates(NamedTuple):
    rows: Matrix
    # From the table's id column.
    ids: Positions | list[str] | None = None


def is_table(data: Any) -> bool:
    """A frame whose columns are merely numbered is a matrix."""
    if is_path(data) or isinstance(data, Mapping) or hasattr(data, "collect_schema") or hasattr(data, "column_names"):
        return True
    return hasattr(data, "columns") and list(data.columns) != list(range(len(data.columns)))


def rows_for(index: _core.Index, data: Any, name: str, threads: int | None) -> Coordinates:
    """A table is matched by name to the one that the index was built from."""
    is_named_row = hasattr(data, "iloc") and data.ndim == 1 and data.index.inferred_type == "string"
    if is_path(data) or ((is_table(data) or is_named_row) and _core.left_out_columns(index) is not None):
        found, warnings = _core.coordinates_for(index, as_data(data, {}), threads)
        warn_of(warnings, stacklevel=4)
        return Coordinates(*found)
    return Coordinates(as_matrix(data, name, vector_is_row=True))
