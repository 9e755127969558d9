"""What runs on the workers: building shards, searching them, and merging what they find."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import assert_all_finite

from nearkin import _core
from nearkin._arrays import Matrix, Positions, aligned, as_matrix
from nearkin.dask._statistics import moments_of, scaled_rows
from nearkin.neighbors._boundary import Nearest, Output, PartialTopK, Query, Rule, Scaling
from nearkin.neighbors._engines import DenseRows
from nearkin.neighbors._labels import classes_of
from nearkin.neighbors._space import Space, stack
from nearkin.neighbors._training import Batch, Fitted, Settings


class Shard(Fitted):
    """The index of some partitions, with classes of its own."""

    @property
    def engine(self) -> DenseRows:
        assert isinstance(self.space.engine, DenseRows)
        return self.space.engine

    def __sizeof__(self) -> int:
        """Dask places and spills data by this size."""
        # The extension keeps a second copy of the targets.
        targets = 0 if self.targets is None else 2 * self.targets.nbytes
        return self.engine.nbytes + targets


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def partition_moments(pair: tuple[Any, Any], number: int, pairwise: bool) -> _core.Moments | None:
    with _naming(f"partition {number}"):
        return moments_of(pair[0], pairwise)


def count_rows(pair: tuple[Any, Any]) -> int:
    return len(pair[0])


def build_shard(
    pairs: list[tuple[Any, Any]], first: int, settings: Settings, scaling: Scaling | None, classifies: bool
) -> Shard | None:
    """Indexes consecutive partitions, starting at the number `first`. None if they are empty."""
    rows, outputs = [], []
    for number, (X, y) in enumerate(pairs, first):
        with _naming(f"partition {number}"):
            targets = None if y is None else _targets(X, y)
            if len(X):
                rows.append(scaled_rows(X, scaling))
                outputs += [] if targets is None else [_checked(targets, classifies)]
    if not rows:
        return None
    targets = stack(outputs) if outputs else None
    if classifies:
        settings = replace(settings, classes=[classes_of(np.asarray(targets))])
    try:
        return Shard(Batch(stack(rows), targets, None), settings)
    except ValueError:
        # Find the row again in its own partition, where the user can look it up.
        for number, (X, _) in enumerate(pairs, first):
            with _naming(f"partition {number}"):
                if len(X):
                    Space(scaled_rows(X, scaling), settings.metric)
        raise


def _checked(targets: NDArray[Any], classifies: bool) -> NDArray[Any]:
    if not classifies:
        targets = as_matrix(targets, "y")
        assert_all_finite(targets, input_name="y")
    elif targets.dtype.kind == "f" and (targets % 1).any():
        raise ValueError("y has fractions, so it holds no classes. Use KNeighborsRegressor.")
    return targets


def describe(shard: Shard | None) -> tuple[int, Any]:
    """The number of rows, and the classes if there are any."""
    return (0, None) if shard is None else (shard.space.size, shard.settings.classes and shard.settings.classes[0])


class Block(NamedTuple):
    """Scaled queries. Those that are training rows leave themselves out."""

    rows: Matrix
    # For a shard's number: where its own rows start among the queries, and their positions in it.
    own: dict[int, tuple[int, NDArray[np.uint32]]]
    targets: Any = None


def query_block(X: Any, scaling: Scaling | None) -> Block:
    return Block(scaled_rows(X, scaling), {})


def labelled_block(pair: tuple[Any, Any], scaling: Scaling | None) -> Block:
    return Block(scaled_rows(pair[0], scaling), {}, _targets(*pair))


def _targets(X: Any, y: Any) -> NDArray[Any]:
    """A column for each output."""
    if len(y) != len(X):
        raise ValueError(f"X has {len(X)} rows, but y has {len(y)}. Take both from one collection.")
    # Nullable columns of numbers would otherwise become objects.
    targets = pd.DataFrame(np.asarray(y)).infer_objects().to_numpy(copy=True)
    if pd.isna(targets).any():
        raise ValueError("y has a missing value")
    return np.asarray(targets)


def own_block(shard: Shard, number: int, positions: NDArray[np.uint32] | None = None) -> Block:
    """Some or all of a shard's rows, as queries."""
    positions = np.arange(shard.space.size, dtype=np.uint32) if positions is None else positions
    targets = None if shard.targets is None else shard.targets[positions]
    return Block(shard.rows[positions], {number: (0, positions)}, targets)


def joined(blocks: Sequence[Block]) -> Block:
    """Each block is from another shard."""
    starts = np.cumsum([0] + [len(block.rows) for block in blocks]).tolist()
    own = {
        number: (start, at)
        for block, start in zip(blocks, starts, strict=False)
        for number, (_, at) in block.own.items()
    }
    return Block(np.concatenate([block.rows for block in blocks]), own, np.concatenate([b.targets for b in blocks]))


def find(shard: Shard, number: int, block: Block, k: int, first: int | None, codes: Positions | None) -> PartialTopK:
    """Finds positions, counted from `first`; or else targets, with each of the shard's classes as one of `codes`."""
    engine, threads = shard.engine, shard.settings.threads
    queries: list[Query] = [engine.query(block.rows, threads)]
    if number in block.own:
        start, positions = block.own[number]
        before, after = (
            engine.query(rows, threads) for rows in (block.rows[:start], block.rows[start + len(positions) :])
        )
        queries = [before, before._replace(queries=aligned(positions)), after]
    parts = [
        _core.shard_targets(query, k, shard.indexed_targets)
        if first is None
        else _core.shard_positions(query, k, first)
        for query in queries
    ]
    targets = np.concatenate([part["targets"] for part in parts])
    return PartialTopK(
        offsets=np.concatenate([np.zeros(1, np.uint64), *(np.diff(part["offsets"]) for part in parts)]).cumsum(),
        distances=np.concatenate([part["distances"] for part in parts]),
        rows=np.concatenate([part["rows"] for part in parts]),
        targets=targets if codes is None else codes[targets.astype(np.intp)].astype(np.float64),
    )


def _received(found: PartialTopK) -> PartialTopK:
    return cast(PartialTopK, {name: aligned(np.asarray(array)) for name, array in found.items()})


def merge(parts: list[PartialTopK], k: int) -> PartialTopK:
    return _core.merge_shards([_received(part) for part in parts], k)


def neighbours(found: PartialTopK, k: int) -> Nearest:
    nearest = found["offsets"][:-1, None].astype(np.intp) + np.arange(k)
    return Nearest(distances=found["distances"][nearest], positions=found["targets"][nearest, 0].astype(np.int64))


def _as_search(found: PartialTopK, classes: int | None) -> tuple[Any, Query]:
    """The targets and the search, in which an entry is one row whose weight is its number of rows."""
    found = _received(found)
    query, weights = Query(found, threads=1), found["rows"].astype(np.float64)
    if classes is None:
        return _core.ValueTargets(query, found["targets"], weights), query
    return _core.ClassTargets(query, [Output(found["targets"][:, 0].astype(np.uint32), classes)], weights), query


def probabilities(found: PartialTopK, rule: Rule, classes: int) -> Any:
    targets, query = _as_search(found, classes)
    return targets.scores(query, [rule])


def prediction(found: PartialTopK, rule: Rule, classes: NDArray[Any] | None, shape: tuple[int, ...]) -> Any:
    targets, query = _as_search(found, None if classes is None else len(classes))
    predicted = targets.predictions(query, [rule]).reshape(-1, *shape)
    return predicted if classes is None else classes[predicted]


def losses(found: PartialTopK, block: Block, rules: list[Rule], classes: NDArray[Any] | None) -> Any:
    """For each rule, the number of wrong classes or each output's sum of squared errors."""
    targets, query = _as_search(found, None if classes is None else len(classes))
    if classes is None:
        return targets.losses(query, rules, aligned(block.targets, np.float64), None)
    # A label that the training rows lack gets the code -1, which no prediction has.
    codes = pd.Index(classes).get_indexer(pd.Index(block.targets[:, 0]))
    return targets.losses(query, rules, codes.astype(np.uint32)[:, None], None)


def target_moments(block: Block, classifies: bool) -> _core.Moments | None:
    """Labels need only be counted."""
    return moments_of(np.zeros(block.targets.shape) if classifies else block.targets)
