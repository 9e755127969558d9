"""The nearkin command from start to finish: a small table, Fashion-MNIST, 100,000 classes and a long stream.

`python -m benchmarks.command [PART...]` needs `cargo build --release` and GNU time.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.data import fashion_mnist
from benchmarks.timing import against, duration, hardware, print_header, print_row, race

ROOT = Path(__file__).parent.parent
BINARY = os.environ.get("NEARKIN_BINARY", ROOT / "target/release/nearkin")

SCIKIT_LEARN_SCRIPT = """
import sys, joblib, pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

X = pd.read_csv(sys.argv[1])
y = X.pop("species")
encode = make_column_transformer(
    (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), make_column_selector(dtype_include="number")),
    remainder=OneHotEncoder(handle_unknown="ignore"),
)
grid = {"kneighborsclassifier__n_neighbors": [1, 3, 5, 9, 15, 25, 45]}
joblib.dump(GridSearchCV(make_pipeline(encode, KNeighborsClassifier()), grid).fit(X, y), sys.argv[2])
"""


class Run(NamedTuple):
    seconds: float
    peak: int
    output: str
    errors: str


def nearkin(*arguments: object, status: int = 0) -> Run:
    """Runs the command under GNU time, since a direct child's peak memory would start from this process's."""
    command = ["/usr/bin/time", "-f", "%M", BINARY, *map(str, arguments)]
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return Run(time.perf_counter() - start, 1024 * int(done.stderr.split()[-1]), done.stdout, done.stderr)


def print_runs(runs: dict[str, Run]) -> None:
    print_header("Command", "Time", "Peak memory")
    for name, run in runs.items():
        print_row(name, duration(run.seconds), f"{run.peak / 1e6:.0f} MB")


def penguins(folder: Path) -> None:
    table, model = ROOT / "examples/penguins.csv", folder / "model"
    fit = ("fit", table, "--target", "species", "-o", model)
    entrants = {
        "pandas and scikit-learn": lambda: subprocess.run(
            [sys.executable, "-c", SCIKIT_LEARN_SCRIPT, table, model], check=True
        ),
        "`nearkin fit --plain`": lambda: nearkin(*fit, "--plain"),
        "`nearkin fit`": lambda: nearkin(*fit),
    }
    best = race(entrants, budget=2)
    script = best.pop("pandas and scikit-learn").seconds
    print_header("Fitting the penguins", "Time", "pandas and scikit-learn", "Ratio", "Target")
    for name, run in best.items():
        print_row(name, duration(run.seconds), duration(script), *against(script / run.seconds, 10))


def fashion(folder: Path) -> None:
    import faiss

    for part in ("train", "t10k"):
        for name, array in zip(("x", "y"), fashion_mnist(part), strict=True):
            np.save(folder / f"{part}_{name}.npy", array)
    train, test = ((folder / f"{part}_x.npy", "--labels", folder / f"{part}_y.npy") for part in ("train", "t10k"))
    fit = nearkin("fit", *train, "--plain", "-k", 1, "--scale", "none", "-o", folder / "model")
    rows, queries = (fashion_mnist(part)[0].astype(np.float32) for part in ("train", "t10k"))
    flat = faiss.IndexFlatL2(rows.shape[1])
    flat.add(rows)
    entrants = {
        "eval": lambda: nearkin("eval", folder / "model", *test, "--json"),
        "faiss": lambda: flat.search(queries, 1),
    }
    best = race(entrants, rounds=3, budget=3)
    print_runs({"`fit`, Fashion-MNIST": fit, "`eval`, Fashion-MNIST": best["eval"].result})
    print_header("Accuracy", "All of `eval`", "FAISS `IndexFlatL2`, search alone", "Ratio", "Target")
    ours, theirs = best["eval"].seconds, best["faiss"].seconds
    accuracy = json.loads(best["eval"].result.output)["accuracy"]
    print_row(f"{accuracy:.4f}", duration(ours), duration(theirs), *against(theirs / ours, 3))


def classes(folder: Path) -> None:
    random, count = np.random.default_rng(0), 100_000
    centres = random.normal(size=(count, 8))
    for name, copies in (("train", 3), ("test", 1)):
        rows = np.tile(centres, (copies, 1)) + random.normal(0, 0.05, (copies * count, 8))
        table = pd.DataFrame(rows.round(4)).add_prefix("x")
        table.assign(person=[f"person {row % count}" for row in table.index]).to_csv(
            folder / f"{name}.csv", index=False
        )
    model, fit = folder / "model", ("fit", folder / "train.csv", "--target", "person")
    runs = {
        "`fit --plain`": nearkin(*fit, "--plain", "-o", model),
        "`fit`": nearkin(*fit, "-o", model),
        "`predict`": nearkin("predict", model, folder / "test.csv", "-o", folder / "predictions.csv"),
        "`eval`": nearkin("eval", model, folder / "test.csv", "--json"),
    }
    assert json.loads(runs["`eval`"].output)["accuracy"] > 0.99
    print_runs({f"{name}, 100,000 classes": run for name, run in runs.items()})


def stream(folder: Path) -> None:
    table, model = ROOT / "examples/penguins.csv", folder / "model"
    nearkin("fit", table, "--target", "species", "--plain", "-o", model)
    header, rows = table.read_text().split("\n", 1)
    runs = {}
    for copies in (3_000, 30_000):
        (folder / "rows.csv").write_text(f"{header}\n{rows * copies}")
        count = copies * rows.count("\n")
        runs[f"`predict`, {count:,} penguins"] = nearkin("predict", model, folder / "rows.csv", "-o", "/dev/null")
    print_runs(runs)


def main() -> None:
    print(hardware())
    for part in (penguins, fashion, classes, stream):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))


if __name__ == "__main__":
    main()
