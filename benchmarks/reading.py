"""How fast CSV and Parquet files are read, against pandas and polars.

`python -m benchmarks.reading [MEGABYTES]` needs `cargo build --release`.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.command import nearkin
from benchmarks.data import CACHE
from benchmarks.timing import against, duration, hardware, print_header, print_row, race

ROWS = 50_000


def decimals(random: np.random.Generator) -> str:
    return pd.DataFrame(random.normal(size=(ROWS, 20))).add_prefix("x").to_csv(index=False, float_format="%.6f")


def full_precision(random: np.random.Generator) -> str:
    return pd.DataFrame(random.normal(size=(ROWS, 20))).add_prefix("x").to_csv(index=False)


def pixels(random: np.random.Generator) -> str:
    return pd.DataFrame(random.integers(0, 256, (ROWS // 20, 784))).add_prefix("p").to_csv(index=False)


def mixed(random: np.random.Generator) -> str:
    words = np.array([f"category {number}" for number in range(40)])
    numbers = pd.DataFrame(random.normal(50, 20, (ROWS, 8)).round(2)).add_prefix("x")
    return numbers.join(pd.DataFrame(random.choice(words, (ROWS, 6))).add_prefix("c")).to_csv(index=False)


def csv_file(make, megabytes: int) -> Path:
    path = CACHE / f"{make.__name__}_{megabytes}.csv"
    if not path.exists():
        header, rows = make(np.random.default_rng(0)).split("\n", 1)
        CACHE.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{header}\n{rows * -(-megabytes * 10**6 // len(rows))}")
    return path


def parquet_file(csv: Path) -> Path:
    path = csv.with_suffix(".parquet")
    if not path.exists():
        pl.read_csv(csv).write_parquet(path, compression="snappy", use_pyarrow=True)
    return path


def vectors_file(megabytes: int) -> Path:
    path = CACHE / f"vectors_{megabytes}.parquet"
    if not path.exists():
        rows = np.random.default_rng(0).standard_normal((megabytes * 10**6 // (4 * 384), 384), np.float32)
        pl.DataFrame({"vector": rows}).write_parquet(path, compression="snappy", row_group_size=50_000)
    return path


def measure(path: Path) -> None:
    reader = f"read_{path.suffix[1:]}"
    entrants = {
        # Finding that a column is absent takes reading the whole file and nothing else.
        "nearkin": lambda: nearkin("index", path, "--id", "absent", "-o", os.devnull, status=1),
        "pandas": lambda: getattr(pd, reader)(path).shape,
        "polars": lambda: getattr(pl, reader)(path).shape,
    }
    best = race(entrants, budget=4)
    assert "there is no column" in best["nearkin"].result.errors
    times = [duration(best[name].seconds) for name in entrants]
    ratio = best["pandas"].seconds / best["nearkin"].seconds
    print_row(path.name, *times, *against(ratio, 2), f"{best['nearkin'].result.peak / 1e6:.0f} MB")


def main() -> None:
    megabytes = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    paths = [csv_file(make, megabytes) for make in (decimals, full_precision, pixels, mixed)]
    paths += [*map(parquet_file, paths), vectors_file(megabytes)]
    print(hardware())
    print_header("File", "nearkin", "pandas", "polars", "Against pandas", "Target", "nearkin's peak")
    for path in paths:
        measure(path)


if __name__ == "__main__":
    main()
