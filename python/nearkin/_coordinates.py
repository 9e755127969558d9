"""A path or a data frame as the rows of an index, or as its queries."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from nearkin import _core
from nearkin._arrays import Matrix, as_matrix
from nearkin._tables import as_data, is_path, names, warn_of

_USED_ROLES = ("number", "date", "category", "vector", "id")


class Coordinates(NamedTuple):
    rows: Matrix
    # From the table's id column.
    ids: list[Any] | None = None
    # How to read later tables, as JSON.
    schema: str | None = None


def is_table(data: Any) -> bool:
    """A frame whose columns are merely numbered is a matrix."""
    if is_path(data) or isinstance(data, Mapping) or hasattr(data, "collect_schema") or hasattr(data, "column_names"):
        return True
    return hasattr(data, "columns") and list(data.columns) != list(range(len(data.columns)))


def rows_to_index(
    X: Any, metric: str, id: str | None, columns: Any, drop: Any, reading: Mapping[str, Any], threads: int | None
) -> Coordinates:
    roles = None if id is None else str(id), names(columns), names(drop)
    if not (is_table(X) or any(roles) or reading):
        return Coordinates(as_matrix(X))
    with_categories = str(metric).lower() == "hamming"
    schema, (rows, ids, warnings) = _core.rows_to_index(as_data(X, reading), roles, with_categories, threads)
    left_out = [field["name"] for field in schema["fields"] if field["role"] not in _USED_ROLES]
    if not roles[1] and len(left_out) > len(roles[2]):
        warnings.append(f"these columns are not indexed: {', '.join(left_out)}")
    if ids is not None and len(set(ids)) < len(ids):
        warnings.append(f"the column {schema['fields'][schema['id']]['name']} repeats, so rows are known by position")
        ids = None
    warn_of(warnings, stacklevel=4)
    return Coordinates(rows, _as_ids(ids), json.dumps(schema))


def rows_for(index: _core.Index, data: Any, name: str, threads: int | None) -> Coordinates:
    """Queries or new rows. A table is matched by name to the one that the index was built from."""
    is_named_row = hasattr(data, "iloc") and data.ndim == 1 and data.index.inferred_type == "string"
    if (is_table(data) or is_named_row) and (schema := _core.schema_of(index)):
        rows, ids, warnings = _core.rows_by_schema(as_data(data, {}), schema, threads)
        warn_of(warnings, stacklevel=4)
        return Coordinates(rows, _as_ids(ids))
    if is_path(data):
        return Coordinates(rows_to_index(data, "", None, (), (), {}, threads).rows)
    return Coordinates(as_matrix(data, name, vector_is_row=True))


def _as_ids(labels: list[Any] | None) -> list[Any] | None:
    return labels if labels is None or all(type(label) is int for label in labels) else list(map(str, labels))
