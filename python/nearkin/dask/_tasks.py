"""What runs on the workers: building shards, searching them, and merging what they find."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import assert_all_finite

from nearkin import _core
from nearkin._arrays import Findings, Floats, Matrix, Positions, aligned, as_matrix
from nearkin.dask._statistics import Moments, Scaling
from nearkin.neighbors._engines import DenseRows, Query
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
        # The voters keep a second copy of the targets.
        targets = 0 if self.targets is None else 2 * self.targets.nbytes
        return self.engine.nbytes + targets


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def moments_of(pair: tuple[Any, Any], number: int, pairwise: bool) -> Moments | None:
    with _naming(f"partition {number}"):
        rows = as_matrix(pair[0])
        assert_all_finite(rows, input_name="X")
        return Moments.of(rows, pairwise)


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
                rows.append(_scaled(X, scaling))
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
                    Space(_scaled(X, scaling), settings.metric)
        raise


def _checked(targets: NDArray[Any], classifies: bool) -> NDArray[Any]:
    if not classifies:
        targets = as_matrix(targets, "y")
        assert_all_finite(targets, input_name="y")
    elif targets.dtype.kind == "f" and (targets % 1).any():
        raise ValueError("y has fractions, so it holds no classes. Use KNeighborsRegressor.")
    return targets


def _scaled(X: Any, scaling: Scaling | None) -> Matrix:
    return as_matrix(X if scaling is None else scaling.apply(as_matrix(X)))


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
    return Block(_scaled(X, scaling), {})


def labelled_block(pair: tuple[Any, Any], scaling: Scaling | None) -> Block:
    return Block(_scaled(pair[0], scaling), {}, _targets(*pair))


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


def find(shard: Shard, number: int, block: Block, k: int, first: int | None, codes: Positions | None) -> Findings:
    """Finds positions, counted from `first`; or else targets, with each of the shard's classes as one of `codes`."""
    engine, threads = shard.engine, shard.settings.threads
    queries: list[Query] = [engine.query(block.rows, threads)]
    if number in block.own:
        start, positions = block.own[number]
        before, after = (
            engine.query(rows, threads) for rows in (block.rows[:start], block.rows[start + len(positions) :])
        )
        queries = [before, before._replace(queries=aligned(positions)), after]
    found = [_core.find_in_shard(query, shard.voters if first is None else first, k) for query in queries]
    offsets, *entries = zip(*found, strict=True)
    distances, rows, targets = map(np.concatenate, entries)
    counts = np.concatenate([np.zeros(1, np.uint64), *map(np.diff, offsets)])
    if codes is not None:
        targets = codes[targets.astype(np.intp)].astype(np.float64)
    return counts.cumsum(), distances, rows, targets


def _received(found: Findings) -> Findings:
    offsets, distances, rows, targets = found
    return aligned(offsets), aligned(distances), aligned(rows), aligned(targets)


def merge(parts: list[Findings], k: int) -> Findings:
    return _core.merge_findings([_received(part) for part in parts], k)


def probabilities(found: Findings, rule: tuple[int, str], classes: int) -> Floats:
    return _core.shard_probabilities(_received(found), [rule], classes)


def neighbours(found: Findings, k: int) -> tuple[Floats, Positions]:
    offsets, distances, _, positions = found
    nearest = offsets[:-1, None].astype(np.intp) + np.arange(k)
    return distances[nearest], positions[nearest, 0].astype(np.int64)


def predictions(found: Findings, rules: list[tuple[int, str]], classes: NDArray[Any] | None) -> NDArray[Any]:
    """For each query, rule and output."""
    if classes is None:
        return _core.shard_means(_received(found), rules).reshape(-1, len(rules), found[3].shape[1])
    return classes[_core.shard_winners(_received(found), rules, len(classes))][..., None]


def prediction(found: Findings, rule: tuple[int, str], classes: NDArray[Any] | None, shape: tuple[int, ...]) -> Any:
    return predictions(found, [rule], classes).reshape(-1, *shape)


def scores(found: Findings, block: Block, rules: list[tuple[int, str]], classes: NDArray[Any] | None) -> Floats:
    """For each rule and output, the number of right classes or minus the sum of squared errors."""
    predicted, true = predictions(found, rules, classes), block.targets[:, None, :]
    return np.asarray((-((predicted - true) ** 2) if classes is None else predicted == true).sum(axis=0))


def target_moments(block: Block, classifies: bool) -> Moments | None:
    """Labels need only be counted."""
    return Moments.of(np.zeros(block.targets.shape) if classifies else as_matrix(block.targets), pairwise=False)
