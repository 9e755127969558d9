"""What an estimator has been fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.class_weight import compute_class_weight

from nearkin import _core
from nearkin._arrays import Floats, aligned, as_matrix
from nearkin.neighbors._boundary import Output
from nearkin.neighbors._labels import classes_of, codes_of
from nearkin.neighbors._metrics import Metric
from nearkin.neighbors._space import Space, stack


class Batch(NamedTuple):
    """The data of one call to `fit` or `partial_fit`."""

    rows: Any
    # A column for each output.
    targets: NDArray[Any] | None
    weights: Floats | None


@dataclass(frozen=True, eq=False)
class Settings:
    metric: Metric
    recall: float | None
    threads: int | None
    # For a classifier: the sorted classes of each output.
    classes: Sequence[NDArray[Any]] | None = None
    class_weight: Any = None
    # Whether the rows are likely to be the only queries.
    for_graph: bool = False


def weigh_classes(batch: Batch, class_weight: Any) -> Floats:
    """Each row's own weight times that of its class."""
    assert batch.targets is not None
    outputs = batch.targets.shape[1]
    each = [class_weight] * outputs if isinstance(class_weight, str) else class_weight
    each = [each] if isinstance(each, dict) else each
    if len(each) != outputs:
        raise ValueError(f"class_weight needs a dict for each of the {outputs} outputs, but has {len(each)}")
    weighted = np.ones(len(batch.targets)) if batch.weights is None else batch.weights.copy()
    present = weighted > 0
    given = weighted[present]
    for labels, weights in zip(batch.targets[present].T, each, strict=True):
        classes = classes_of(labels)
        codes = codes_of(labels, classes)
        if weights == "balanced":
            of_class = given.sum() / (len(classes) * np.bincount(codes, given))
        else:
            of_class = compute_class_weight(weights, classes=classes, y=labels)
        weighted[present] *= of_class[codes]
    if not (np.isfinite(weighted) & (weighted >= 0)).all():
        raise ValueError("class_weight must be finite and not negative")
    return weighted


class Fitted:
    """Indexed rows, with their targets."""

    def __init__(self, batch: Batch, settings: Settings) -> None:
        self._targets = None if batch.targets is None else [batch.targets]
        self.weights, self.settings = batch.weights, settings
        self._row_weights = self.weights
        if settings.class_weight is not None:
            self._row_weights = weigh_classes(batch, settings.class_weight)
        self._kept = None if self._row_weights is None else self._row_weights > 0
        if self._kept is not None and not self._kept.any():
            raise ValueError("Every row has a weight of zero, which removes them all")
        self.space = Space(
            batch.rows, settings.metric, self._kept, settings.recall, settings.threads, settings.for_graph
        )

    @property
    def rows(self) -> Any:
        return self.space.rows

    @property
    def targets(self) -> NDArray[Any] | None:
        if self._targets is None:
            return None
        targets: NDArray[Any] = stack(self._targets)
        self._targets = [targets]
        return targets

    def can_take(self, batch: Batch, settings: Settings) -> bool:
        """Whether `extend` gives what fitting all the rows again would."""
        is_unweighted = self._row_weights is None and batch.weights is None and settings.class_weight is None
        return is_unweighted and self.space.can_grow and not sparse.issparse(batch.rows)

    def extend(self, batch: Batch, settings: Settings) -> None:
        self.space.add(batch.rows, settings.threads)
        if self._targets is not None and batch.targets is not None:
            self._targets.append(batch.targets)
        self.settings = settings
        vars(self).pop("indexed_targets", None)

    @cached_property
    def indexed_targets(self) -> Any:
        targets = self.targets
        assert targets is not None
        kept = slice(None) if self._kept is None else self._kept
        targets, weighted = targets[kept], None if self._row_weights is None else aligned(self._row_weights[kept])
        query = self.space.engine.query(None, None)
        if self.settings.classes is None:
            return _core.ValueTargets(query, as_matrix(targets, "y"), weighted)
        outputs = zip(self.settings.classes, targets.T, strict=True)
        codes = [Output(codes_of(labels, classes).astype(np.uint32), len(classes)) for classes, labels in outputs]
        return _core.ClassTargets(query, codes, weighted)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "indexed_targets"}


class Training:
    """A batch joins the index at once if it can. Otherwise all the rows are indexed again when they are next searched,
    so that many calls to `partial_fit` still take linear time.
    """

    def __init__(self, batch: Batch, settings: Settings) -> None:
        self.settings = settings
        self._parts: list[Fitted | Batch] = [Fitted(batch, settings)]

    def add(self, batch: Batch, settings: Settings) -> None:
        last = self._parts[-1]
        if isinstance(last, Fitted) and last.can_take(batch, settings):
            last.extend(batch, settings)
        else:
            # Rows that the metric cannot take must fail now, and leave the estimator as it was. A batch may be too
            # small to estimate a metric from.
            metric = settings.metric
            if metric.needs_estimate and metric.name != "gower":
                metric = Metric("euclidean")
            if sparse.issparse(batch.rows):
                settings.metric.check_sparse()
            Space(batch.rows, metric, threads=settings.threads)
            self._parts.append(batch._replace(rows=batch.rows.copy()))
        self.settings = settings

    def fitted(self) -> Fitted:
        parts = self._parts
        if len(parts) == 1 and isinstance(parts[0], Fitted) and parts[0].settings is self.settings:
            return parts[0]
        rows = [part.rows for part in parts]
        targets = None if parts[0].targets is None else stack([part.targets for part in parts])
        weights = None
        if any(part.weights is not None for part in parts):
            sizes = (matrix.shape[0] for matrix in rows)
            weights = stack([np.ones(n) if p.weights is None else p.weights for p, n in zip(parts, sizes, strict=True)])
        fitted = Fitted(Batch(stack(rows), targets, weights), self.settings)
        self._parts = [fitted]
        return fitted
