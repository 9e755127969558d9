"""Published figures, through the command line."""

import numpy as np
import pandas as pd
import pytest

FOLDS = ["balance", "ionosphere", "iris", "sonar", "vehicle", "vowel", "wdbc", "wine"]
# On these, 3-NN depends on how ties are broken.
TIED = ["balance", "vehicle"]


def mistakes(command, folder, name, target, k):
    train, test = (next(folder.glob(f"{name}_{part}.csv*")) for part in ("train", "test"))
    command.fit(train, target, "-k", k, "--scale", "none")
    scores = command.evaluate(test)
    return round(scores["rows"] * (1 - scores["accuracy"])), scores["rows"]


def test_vowel(command, data):
    assert mistakes(command, data / "esl", "vowel", "y", 1) == (462 - 260, 462)


def test_zip_digits(command, data):
    assert mistakes(command, data / "esl", "zip", "digit", 1) == (113, 2007)


def test_satellite(command, data):
    wrong, rows = mistakes(command, data / "uci", "satellite", "classes", 5)
    assert rows == 2000
    assert 190 <= wrong <= 194


def test_mixture(command, data):
    train, grid = data / "esl/mixture_train.csv", pd.read_csv(data / "esl/mixture_grid.csv")
    training_error, test_error = {}, {}
    for k in range(1, 32, 2):
        command.fit(train, "y", "-k", k, "--scale", "none")
        training_error[k] = 1 - command.evaluate(train)["accuracy"]
        says_one = np.array([row["prediction"] == "1" for row in command.predict(data / "esl/mixture_grid.csv")])
        test_error[k] = (grid.marginal * np.where(says_one, 1 - grid.prob, grid.prob)).sum()
    assert min(test_error, key=test_error.get) == 7
    assert (training_error[7], training_error[15], test_error[7]) == pytest.approx((0.145, 0.155, 0.2245), abs=5e-5)


@pytest.mark.parametrize(
    ("name", "method"),
    [(name, "3nn") for name in FOLDS if name not in TIED] + [(name, "ncm") for name in FOLDS],
)
def test_ten_folds(command, data, name, method):
    table = pd.read_csv(data / f"folds/{name}.csv", dtype=str)
    options = ["-k", 3] if method == "3nn" else ["--method", "centroid"]
    accuracies = []
    for fold, held_out in table.groupby("fold"):
        table[table.fold != fold].to_csv(command.folder / "train.csv", index=False)
        held_out.to_csv(command.folder / "test.csv", index=False)
        command.fit("train.csv", "class", "--drop", "fold", "--scale", "minmax", *options)
        accuracies.append(command.evaluate("test.csv")["accuracy"])
    published = pd.read_csv(data / f"folds/published_{method}.csv", index_col=0).loc[name].iloc[0]
    assert np.mean(accuracies) == pytest.approx(published, abs=5e-5)
