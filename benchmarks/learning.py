"""Metric learning against scikit-learn and published figures: `python -m benchmarks.learning [SECTION ...]`.

NEARKIN_TEST_DATA names the folder of tables. With no section, all of them run.
"""

import sys
from statistics import fmean

import numpy as np
import sklearn.neighbors
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from benchmarks.data import fashion_mnist
from benchmarks.tables import read
from benchmarks.timing import against, duration, print_header, print_row, timed
from nearkin.neighbors import KNeighborsClassifier, LargeMarginNearestNeighbor, NeighborhoodComponentsAnalysis

Rows = tuple[np.ndarray, np.ndarray]


def accuracy_after(learner, train: Rows, test: Rows) -> float:
    """Of 3-NN, under a fitted learner."""
    vote = KNeighborsClassifier(3).fit(learner.transform(train[0]), train[1])
    return vote.score(learner.transform(test[0]), test[1])


def against_scikit_learn(title: str, train: Rows, test: Rows) -> None:
    ours = timed(lambda: NeighborhoodComponentsAnalysis(random_state=0).fit(*train))
    theirs = timed(lambda: sklearn.neighbors.NeighborhoodComponentsAnalysis(random_state=0).fit(*train))
    print_header(title, "nearkin", "scikit-learn", "Ratio", "Target")
    print_row("Time", duration(ours.seconds), duration(theirs.seconds), *against(theirs.seconds / ours.seconds, 20))
    print_row("3-NN accuracy", *(f"{accuracy_after(run.result, train, test):.1%}" for run in (ours, theirs)), "", "")


def wide() -> None:
    X, y = make_classification(6600, 57, n_informative=15, n_redundant=10, flip_y=0.05, random_state=0)
    X = StandardScaler().fit_transform(X)
    against_scikit_learn("NCA on 4,600 rows of 57 columns", (X[:4600], y[:4600]), (X[4600:], y[4600:]))


def letter() -> None:
    parts = read("uci/letter_train.csv")[:5000], read("uci/letter_test.csv")
    scaler = StandardScaler().fit(parts[0].drop(columns="lettr"))
    train, test = ((scaler.transform(part.drop(columns="lettr")), part["lettr"].to_numpy(str)) for part in parts)
    against_scikit_learn("NCA on 5,000 rows of letter", train, test)


def fashion() -> None:
    train, test = fashion_mnist("train"), fashion_mnist("t10k")
    print_header("NCA on Fashion-MNIST", "Time", "3-NN accuracy")
    for components in (32, 784):
        run = timed(lambda rank=components: NeighborhoodComponentsAnalysis(rank).fit(*train))
        print_row(f"{components} components", duration(run.seconds), f"{accuracy_after(run.result, train, test):.1%}")


def published() -> None:
    learners = {"NCA": NeighborhoodComponentsAnalysis, "LMNN": LargeMarginNearestNeighbor}
    figures, rows = read("folds/published_3nn.csv", index_col=0), []
    print_header("3-NN accuracy", "NCA", "Published", "LMNN", "Published")
    for name in ("ionosphere", "iris", "sonar", "vehicle", "vowel", "wdbc", "wine"):
        table = read(f"folds/{name}.csv")
        X, y, folds = table.iloc[:, :-2].to_numpy(float), table.iloc[:, -2].to_numpy(str), table["fold"].to_numpy()
        rows.append([])
        for method, learner in learners.items():
            model = make_pipeline(MinMaxScaler(), learner(), KNeighborsClassifier(3))
            tests = (folds == fold for fold in np.unique(folds))
            rows[-1] += fmean(model.fit(X[~t], y[~t]).score(X[t], y[t]) for t in tests), figures.loc[name, method]
        print_row(name, *(f"{accuracy:.1%}" for accuracy in rows[-1]))
    print_row("Mean", *(f"{accuracy:.2%}" for accuracy in np.mean(rows, axis=0)))


if __name__ == "__main__":
    sections = {section.__name__: section for section in (letter, wide, fashion, published)}
    for chosen in sys.argv[1:] or sections:
        sections[chosen]()
