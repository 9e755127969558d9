"""`nearkin.impute` and `nearkin.outliers` against scikit-learn, on real tables.

python -m benchmarks.unlabelled [tune | final] [impute | outliers]
"""

import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor, IsolationForest
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import scale

import nearkin
from benchmarks import timing
from benchmarks.unlabelled_data import TO_IMPUTE, WITH_OUTLIERS, with_hidden_cells


def by_peer(imputer: Any) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """The peers get z-scores, and an indicator for each category, of which the largest wins."""

    def impute(table: pd.DataFrame) -> pd.DataFrame:
        numbers = table.select_dtypes("number")
        parts = {name: ((numbers[name] - numbers[name].mean()) / numbers[name].std()).to_frame() for name in numbers}
        for name in table.columns.difference(numbers.columns):
            parts[name] = pd.get_dummies(table[name], dtype=float).mask(table[name].isna())
        encoded = pd.concat(parts, axis=1)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            filled = pd.DataFrame(imputer.fit_transform(encoded.to_numpy()), columns=encoded.columns)
        restored = {name: filled[name][name] * numbers[name].std() + numbers[name].mean() for name in numbers}
        return pd.DataFrame({name: restored.get(name, filled[name].idxmax(axis=1)) for name in table})

    return impute


IMPUTERS = {
    "KNNImputer": by_peer(KNNImputer()),
    "IterativeImputer": by_peer(IterativeImputer(HistGradientBoostingRegressor(random_state=0), random_state=0)),
}


def error(truth: pd.DataFrame, hidden: pd.DataFrame, filled: pd.DataFrame) -> float:
    """The mean, over the columns, of the RMSE in standard deviations or of the share of wrong categories."""

    def of(name: str) -> float:
        right, given = truth[name][hidden[name].isna()], filled[name][hidden[name].isna()]
        if right.dtype != float:
            return float(np.mean(right != given))
        return float(np.sqrt(np.mean((right - given) ** 2)) / truth[name].std())

    return float(np.mean([of(name) for name in truth]))


def impute(part: str) -> None:
    timing.print_header("Table", "nearkin", *IMPUTERS, "nearkin's time", "IterativeImputer's")
    ratios = []
    for name, load in TO_IMPUTE[part].items():
        truth, hidden = with_hidden_cells(load())
        runs = [timing.timed(lambda f=f, table=hidden: f(table)) for f in (nearkin.impute, *IMPUTERS.values())]
        errors = [error(truth, hidden, run.result) for run in runs]
        ratios.append(errors[0] / np.array(errors))
        times = (timing.duration(run.seconds) for run in runs[::2])
        timing.print_row(f"{name}, {len(truth):,} × {truth.shape[1]}", *(f"{value:.3f}" for value in errors), *times)
    timing.print_row("nearkin's error over each, mean", *(f"{ratio:.2f}" for ratio in np.mean(ratios, axis=0)), "", "")


def peer_scores(table: pd.DataFrame) -> list[np.ndarray]:
    rows = pd.get_dummies(table, dtype=float)
    numbers = table.select_dtypes("number").columns
    rows[numbers] = scale(rows[numbers].astype(float))
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        factors = -LocalOutlierFactor().fit(rows).negative_outlier_factor_
    return [-IsolationForest(random_state=0).fit(rows).score_samples(rows), factors]


def outliers(part: str) -> None:
    timing.print_header("Table", "Outliers", "nearkin", "IsolationForest", "LocalOutlierFactor")
    areas = []
    for name, load in WITH_OUTLIERS[part].items():
        table, is_odd = load()
        areas.append([roc_auc_score(is_odd, scores) for scores in (nearkin.outliers(table), *peer_scores(table))])
        shape = f"{name}, {len(table):,} × {table.shape[1]}"
        timing.print_row(shape, f"{is_odd.mean():.0%}", *(f"{area:.3f}" for area in areas[-1]))
    timing.print_row("Mean AUC", "", *(f"{area:.3f}" for area in np.mean(areas, axis=0)))


def main(words: list[str]) -> None:
    print(timing.hardware())
    for work in [work for work in (impute, outliers) if work.__name__ in words] or (impute, outliers):
        work("tune" if "tune" in words else "final")


if __name__ == "__main__":
    main(sys.argv[1:])
