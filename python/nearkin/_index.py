"""Search without labels."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple, Self, TypeAlias, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin import _core
from nearkin._arrays import Floats, Matrix, Positions, as_matrix, as_rows, check_count, check_threads
from nearkin._attributes import Attribute, Condition, are_records, as_array, as_attributes, as_conditions
from nearkin._ids import Ids, as_allowed, as_ids, flattened, shaped_like
from nearkin._ragged import Ragged
from nearkin._tables import Reading, are_files, as_data, is_arrow_table, names, warn_of

Where: TypeAlias = Mapping[str, Any]

_SLICE_VALUES = 2**24


class Settings(NamedTuple):
    metric: str
    p: float | None
    matrix: Matrix | None
    packed: bool
    columns: list[str]
    drop: list[str]
    keep: list[str]
    categorical: list[str]
    recall: float | None
    compact: bool
    seed: int


class Addition(NamedTuple):
    """What is given about rows, beside their values."""

    ids: Ids | None
    attributes: list[Attribute]
    id_column: str | None
    attribute_columns: list[str]
    upsert: bool


class Scope(NamedTuple):
    # The ids of the stored rows that are the queries.
    like: Ids | None
    allow: NDArray[np.bool_] | Ids | None
    conditions: list[Condition]
    recall: float | None


class Grouped(TypedDict):
    ids: NDArray[Any]
    offsets: Positions


class Found(Grouped):
    distances: Floats


class Index:
    """Rows that can be searched for their nearest neighbours.

    Any number of threads may search and change it at once. A search sees one whole version, and never waits.

    Parameters
    ----------
    X
        The rows, which are copied: a matrix, or the numbers of a frame or a file. Later frames and files are matched
        to it by column name. An iterator gives them in batches. Without rows the index starts empty, and the first
        that are added fix its columns.
    metric
        "euclidean", "manhattan", "chebyshev", "minkowski" (with `p`), "cosine", "dot", "hamming", "haversine"
        (degrees in, kilometres out), "mahalanobis" (with `matrix`, which is otherwise estimated) or "gower", which
        takes categories, dates and missing cells too, and gives each column the same range.
    recall
        Makes `search` approximate: it finds this share of the true nearest rows on average, such as 0.95. The index
        measures its own recall, and still searches exactly where that is as fast. None is exact.
    ids
        A distinct integer or string for each row. Without them, a row's id is its position.
    attributes
        Values that are kept with the rows, for `where`: a frame, a dict of columns or a dict for each row, of text,
        numbers, truth values or dates. For a frame or a file, the names of its columns.
    packed
        Under "hamming", each value is a byte that holds eight columns, as from `np.packbits`. So is each of a query's.
    id, columns, drop
        For a frame or a file: the column that holds the ids, which may repeat; the only columns to use; and those to
        leave out.
    keep, categorical
        Columns to use even if they look like ids or free text; and numbers to take as categories, under "gower".
    compact
        With `recall`, keeps the rows in a file, and in memory only about one bit a value from 128 columns up.
    seed
        With `recall`, the same seed builds the same index.
    threads
        The most threads that a call uses. None is every core.
    """

    def __init__(
        self,
        X: Any = None,
        metric: str = "euclidean",
        recall: float | None = None,
        ids: ArrayLike | None = None,
        *,
        attributes: Any = None,
        packed: bool = False,
        p: float | None = None,
        matrix: ArrayLike | None = None,
        id: str | None = None,
        columns: Sequence[str] = (),
        drop: Sequence[str] = (),
        keep: Sequence[str] = (),
        categorical: Sequence[str | int] = (),
        compact: bool = False,
        seed: int = 0,
        threads: int | None = None,
        **reading: Unpack[Reading],
    ) -> None:
        if recall is None and compact:
            raise ValueError("compact belongs to approximate search, so it needs a recall")
        if not 0 <= seed < 2**64:
            raise ValueError(f"seed is {seed}, but it must be from 0 to 2**64 - 1")
        self.threads = check_threads(threads)
        settings = Settings(
            metric=metric,
            p=p,
            matrix=None if matrix is None else as_matrix(matrix, "matrix"),
            packed=bool(packed),
            columns=names(columns),
            drop=names(drop),
            keep=names(keep),
            categorical=names(categorical),
            recall=recall,
            compact=bool(compact),
            seed=seed,
        )
        roles = settings.columns + settings.drop + settings.keep + settings.categorical
        names_columns = id is not None or roles or reading or _are_names(attributes)
        if X is None and names_columns:
            raise TypeError("an empty index has no columns to name yet; give id= and attributes= to add")
        if metric == "gower" and isinstance(X, np.ndarray) and X.ndim == 2 and roles:
            X = dict(enumerate(X.T))
        is_stream = isinstance(X, Iterator)
        are_tables = names_columns or (metric == "gower" and not (is_stream or _is_table(X)) and _holds_text(X))
        is_one_matrix = not (X is None or are_tables or is_stream or _is_table(X))
        if is_one_matrix and not isinstance(X, np.ndarray):
            X = as_rows(X, "X")
        rows = len(X) if is_one_matrix and X.ndim else 0 if X is None else None
        addition, warnings = _addition(rows, ids, attributes, id), []
        builder = _core.IndexBuilder(settings, addition, self.threads)
        for batch in _batches(X, settings.compact and is_one_matrix):
            if are_tables or _is_table(batch):
                warnings += builder.push_table(as_data(batch, reading))
            else:
                builder.push_matrix(as_rows(batch, "X"))
        self._core, notes = builder.finish()
        warn_of(warnings + notes)

    @classmethod
    def _around(cls, core: _core.Index, threads: int | None = None) -> Self:
        index = cls.__new__(cls)
        index.threads, index._core = threads, core
        return index

    @overload
    def search(
        self,
        Q: Any,
        k: int = 10,
        allow: Any = None,
        *,
        where: Where | None = None,
        recall: float | None = None,
        at_most: Literal[False] = False,
    ) -> tuple[Floats, NDArray[Any]]: ...
    @overload
    def search(
        self,
        Q: Any,
        k: int = 10,
        allow: Any = None,
        *,
        where: Where | None = None,
        recall: float | None = None,
        at_most: Literal[True],
    ) -> tuple[Ragged, Ragged]: ...
    def search(
        self,
        Q: Any,
        k: int = 10,
        allow: Any = None,
        *,
        where: Where | None = None,
        recall: float | None = None,
        at_most: bool = False,
    ) -> tuple[Any, Any]:
        """The distances and ids of each query's k nearest rows, nearest first, as two (queries, k) arrays.

        A single vector is one query. With `Q=None` every stored row is a query, and leaves itself out. `allow` limits
        the search to some ids, or to the rows marked in a boolean array that runs beside `ids`. `where` limits it by
        attributes, each to a value, a list of them, or comparisons: `{"tenant": ["a", "b"], "year": {">=": 2020}}`.
        With `at_most`, fewer than k rows are no error, and the result has the form of `within`'s. `recall` stands in
        for that of an approximate index in this call, and 1 is exact. With `Q=None`, an exact index takes one too.
        """
        k = check_count(k, "k")
        scope = None if allow is None and where is None and recall is None else self._scope(None, allow, where, recall)
        if at_most:
            return _ragged(self._core.at_most(self._queries(Q), k, scope, self.threads))
        return self._core.search(self._queries(Q), k, scope, self.threads)

    def search_by_id(
        self,
        ids: Any,
        k: int = 10,
        allow: Any = None,
        *,
        where: Where | None = None,
        recall: float | None = None,
        at_most: bool = False,
    ) -> tuple[Any, Any]:
        """As `search`, with the stored rows that have these ids as the queries. Each leaves itself out."""
        k, scope = check_count(k, "k"), self._scope(as_ids(ids), allow, where, recall)
        if at_most:
            return _ragged(self._core.at_most(None, k, scope, self.threads))
        return self._core.search(None, k, scope, self.threads)

    def within(self, Q: Any, radius: float, allow: Any = None, *, where: Where | None = None) -> tuple[Ragged, Ragged]:
        """The distances and ids of the rows at `radius` or less, nearest first, as one array for each query.

        It is always exact.
        """
        scope = None if allow is None and where is None else self._scope(None, allow, where)
        return _ragged(self._core.within(self._queries(Q), radius, scope, self.threads))

    def measure_recall(
        self, Q: Any, k: int = 10, allow: Any = None, *, where: Where | None = None, recall: float | None = None
    ) -> float:
        """The share of the true k nearest rows that `search` finds with these arguments. It changes nothing."""
        scope = self._scope(None, allow, where, recall)
        return self._core.measure_recall(self._queries(Q), check_count(k, "k"), scope, self.threads)

    def duplicates(self, radius: float) -> list[list[Any]]:
        """The ids of each group of two or more rows that are joined by chains of pairs at `radius` or less.

        Ids and groups are in the order in which the rows were added. On an approximate index of over 50,000 distinct
        rows, the pairs are found by approximate search.
        """
        groups = self._core.duplicates(radius, self.threads)
        ids = groups["ids"].tolist()
        return [ids[start:end] for start, end in pairwise(groups["offsets"].tolist())]

    def add(
        self, X: Any, ids: ArrayLike | None = None, attributes: Any = None, *, id: str | None = None
    ) -> NDArray[Any]:
        """Adds rows, and returns their ids. An index whose rows have ids or attributes needs them for new rows too.

        A frame or a file has them in the index's own columns, unless `id` and `attributes` name others.
        """
        return self._add(X, ids, attributes, id, upsert=False)

    def upsert(
        self, X: Any, ids: ArrayLike | None = None, attributes: Any = None, *, id: str | None = None
    ) -> NDArray[Any]:
        """As `add`, but each row takes the place of any that has its id. No search sees both, or neither."""
        return self._add(X, ids, attributes, id, upsert=True)

    def _add(self, X: Any, ids: Any, attributes: Any, id: str | None, *, upsert: bool) -> NDArray[Any]:
        if id is not None or _are_names(attributes) or self._reads_as_table(X):
            addition = _addition(None, ids, attributes, id, upsert)
            added, warnings = self._core.add_table(as_data(X, {}), addition, self.threads)
            warn_of(warnings, stacklevel=4)
            return added
        if upsert and ids is None:
            raise ValueError("upsert needs ids, to know which rows to replace")
        rows = as_rows(X, "X", vector_is_row=True)
        is_bare = ids is None and attributes is None
        return self._core.add(
            rows, None if is_bare else _addition(len(rows), ids, attributes, None, upsert), self.threads
        )

    def remove(self, ids: Any = None, *, where: Where | None = None) -> None:
        """Removes the rows with these ids, or else those that meet `where`. No other id changes.

        If an id is unknown, nothing is removed.
        """
        if (ids is None) == (where is None):
            raise TypeError("remove takes either ids or where")
        if where is None:
            self._core.remove(as_ids(ids), self.threads)
        else:
            self._core.remove_matching(as_conditions(where), self.threads)

    def get(self, ids: Any) -> NDArray[Any]:
        """The rows that have these ids, as a matrix; or, for the ids that `search` gives, a matrix for each query."""
        return shaped_like(ids, self._core.get(as_ids(flattened(ids)), self.threads))

    def attributes(self, ids: Any) -> dict[str, NDArray[Any]]:
        """Each attribute's values for the rows that have these ids, in the shape of the ids."""
        found = self._core.attributes(as_ids(flattened(ids)))
        return {stored["name"]: shaped_like(ids, as_array(stored)) for stored in found}

    def prepare(self, k: int = 10) -> None:
        """Builds now what many searches for the k nearest rows would build over time, so that the first is as fast.

        No result changes. It also reads any rows that `load` has left in the file, unless the index is compact.
        """
        self._core.prepare(check_count(k, "k"), self.threads)

    def calibrate(self, Q: Any) -> None:
        """Makes the index keep its recall on these sample queries too, besides the kinds it makes up from its rows.

        The index keeps up to 2,000 of them, also in its file, to measure again after it has changed.
        """
        queries = self._queries(Q)
        if queries is None:
            raise TypeError("calibrate needs queries")
        self._core.calibrate(queries, self.threads)

    @property
    def ids(self) -> NDArray[Any]:
        """The ids of all the rows, in the order in which they were added."""
        return self._core.ids()

    def _reads_as_table(self, data: Any) -> bool:
        """Whether `data` is to be matched by name to the table that the index was built from."""
        if type(data) is np.ndarray:
            return self._core.codes_categories
        is_named_row = hasattr(data, "iloc") and data.ndim == 1 and data.index.inferred_type == "string"
        is_named = _is_table(data) or is_named_row
        return are_files(data) or (is_named and self._core.matches_names) or self._core.codes_categories

    def _queries(self, Q: Any) -> NDArray[Any] | None:
        if (type(Q) is np.ndarray and not self._core.codes_categories) or not (Q is None or self._reads_as_table(Q)):
            return as_matrix(Q, "Q", vector_is_row=True)
        if Q is None:
            return None
        queries, warnings = self._core.queries(as_data(Q, {}), self.threads)
        warn_of(warnings, stacklevel=4)
        return as_matrix(queries)

    def _scope(self, like: Ids | None, allow: Any, where: Where | None, recall: float | None = None) -> Scope:
        allowed = None if allow is None else as_allowed(allow, len(self))
        return Scope(like, allowed, [] if where is None else as_conditions(where), recall)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file that `nearkin.load` and the command line open."""
        self._core.save(path, self.threads)

    @property
    def info(self) -> dict[str, Any]:
        """What the index holds, as `nearkin info --json` gives it."""
        return self._core.info()

    def __len__(self) -> int:
        return len(self._core)

    def __contains__(self, id: object) -> bool:
        if isinstance(id, int | np.integer) and not isinstance(id, bool):
            return -(2**63) <= int(id) < 2**63 and int(id) in self._core
        return isinstance(id, str) and id in self._core

    def __copy__(self) -> Self:
        """A snapshot, which shares its memory with this index until one of the two changes."""
        return self._around(self._core.copy(), self.threads)

    def __repr__(self) -> str:
        return "<nearkin.Index of {rows} rows and {columns} columns, {metric}>".format_map(self.info)


def _batches(X: Any, in_slices: bool) -> Iterable[Any]:
    """Slices keep a large matrix from being converted whole."""
    if in_slices and X.ndim == 2 and X.size > _SLICE_VALUES:
        step = max(1, _SLICE_VALUES // X.shape[1])
        return (X[start : start + step] for start in range(0, len(X), step))
    return X if isinstance(X, Iterator) else [] if X is None else [X]


def _is_table(data: Any) -> bool:
    """A frame whose columns are merely numbered is a matrix."""
    if type(data) is np.ndarray:
        return False
    if are_files(data) or is_arrow_table(data) or isinstance(data, Mapping) or hasattr(data, "collect_schema"):
        return True
    return hasattr(data, "columns") and list(data.columns) != list(range(len(data.columns)))


def _holds_text(data: Any) -> bool:
    return data is not None and np.asarray(data).dtype.kind in "OSTUV"


def _are_names(attributes: Any) -> bool:
    are_values = isinstance(attributes, Mapping) or hasattr(attributes, "columns") or are_records(attributes)
    return attributes is not None and not are_values


def _addition(rows: int | None, ids: Any, attributes: Any, id: str | None = None, upsert: bool = False) -> Addition:
    """`rows` is their number, if they are a matrix."""
    are_names = _are_names(attributes)
    return Addition(
        ids=None if ids is None else as_ids(ids),
        attributes=[] if attributes is None or are_names else as_attributes(attributes, rows),
        id_column=None if id is None else str(id),
        attribute_columns=names(attributes) if are_names else [],
        upsert=upsert,
    )


def _ragged(found: Found) -> tuple[Ragged, Ragged]:
    return Ragged(found["distances"], found["offsets"]), Ragged(found["ids"], found["offsets"])
