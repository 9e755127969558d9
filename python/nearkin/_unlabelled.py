"""Tables without a target: filling their missing cells, and finding their odd rows."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from nearkin import _core
from nearkin._arrays import check_threads
from nearkin._filling import filled_copy
from nearkin._tables import Data, Reading, _named_columns, are_files, as_data, names, warn_of
from nearkin._unlabelled_types import Fill, Imputed, Options


class TableOptions(Reading, total=False):
    """The column roles and the other options of the command line."""

    id: str | None
    columns: Sequence[str]
    drop: Sequence[str]
    keep: Sequence[str]
    categorical: Sequence[str]
    seed: int
    threads: int | None


def _arguments(table: Any, given: TableOptions) -> tuple[Data, Options]:
    reading: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    options = Options(
        id=str(reading.pop("id")) if "id" in reading else None,
        seed=reading.pop("seed", 0),
        threads=check_threads(reading.pop("threads", None)),
        **{name: names(reading.pop(name, ())) for name in ("columns", "drop", "keep", "categorical")},
    )
    if isinstance(table, np.ndarray) and table.ndim != 2 and not table.dtype.names:
        raise ValueError(f"the table must have two dimensions (rows, columns), but its shape is {table.shape}")
    return as_data(table, reading), options


def impute(table: Any, *, return_errors: bool = False, **options: Unpack[TableOptions]) -> Any:
    """A copy of the table in which each missing number and category is filled from similar rows.

    A frame, an array or plain Python rows come back as the same kind of table, and a file as a dict of columns. With
    `return_errors`, a dict comes too. For each filled column it has the number of cells `filled`, the `error` on known
    cells that were hidden, the `baseline` error of a constant, and their `measure`: "rmse" or "error_rate".
    """
    is_file = are_files(table)
    found = _core.impute(*_arguments(table, options), is_file)
    warn_of(found["warnings"])
    fills = found["fills"] if is_file else _in_own_columns(table, found)
    filled = dict(zip(found["names"], found["columns"], strict=True)) if is_file else filled_copy(table, fills)
    if not return_errors:
        return filled
    return filled, {
        fill["column"]: {
            "filled": len(fill["rows"]),
            "measure": fill["measure"],
            "error": fill["error"],
            "baseline": fill["baseline"],
        }
        for fill in fills
    }


def _in_own_columns(table: Any, found: Imputed) -> list[Fill]:
    """The fills, at the positions of the user's columns. A column of records was read as one for each member."""
    own = [str(name).strip() for name, _ in _named_columns(table) or ()]
    records = {
        name
        for name in own
        if name not in found["names"] and any(read.startswith(f"{name}.") for read in found["names"])
    }
    if not records:
        return found["fills"]
    positions = {at: own.index(name) for at, name in enumerate(found["names"]) if name in own}
    lost = [fill["column"] for fill in found["fills"] if fill["position"] not in positions]
    warn_of([f'column "{name}": is not filled: it is a member of records' for name in lost], stacklevel=4)
    return [
        fill | {"position": positions[fill["position"]]} for fill in found["fills"] if fill["position"] in positions
    ]


def outliers(table: Any, *, return_columns: bool = False, **options: Unpack[TableOptions]) -> Any:
    """A score for each row: its distance from its neighbours, as a multiple of the average row's.

    With `return_columns`, a list comes too, which for each row names up to three columns that make it odd.
    """
    found = _core.outliers(*_arguments(table, options), return_columns)
    warn_of(found["warnings"])
    return (found["scores"], found["columns"]) if return_columns else found["scores"]
