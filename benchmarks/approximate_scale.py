"""Approximate search on 5 million rows: `python -m benchmarks.approximate_scale`.

No package holds that many real vectors, so each row is a blend of a SIFT descriptor and one of its 30 nearest, with
noise. The queries are new blends of the same descriptors. The strangers are blends of others, so that unlike a held-out
row they have no close relatives among the rows.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import nearkin
from benchmarks import data
from benchmarks.approximate_sweep import Work
from benchmarks.timing import duration, hardware, print_header, print_row, race, timed

ROWS, QUERIES, CHECKED = 5_000_000, 10_000, 1000


def blends(sift: np.ndarray, near: np.ndarray, sources: np.ndarray) -> np.ndarray:
    random, rows = np.random.default_rng(len(sources)), np.empty((len(sources), sift.shape[1]), np.float32)
    for start in range(0, len(sources), 20_000):
        first = sources[start : start + 20_000]
        second, share = (
            near[first, random.integers(near.shape[1], size=len(first))],
            random.random((len(first), 1), np.float32),
        )
        noise = 20 * (random.random((len(first), sift.shape[1]), np.float32) - 0.5)
        rows[start : start + 20_000] = sift[first] * share + sift[second] * (1 - share) + noise
    return rows


def main() -> None:
    sift = np.random.default_rng(0).permutation(data.sift())
    near = nearkin.Index(sift, recall=0.8).search(None, 30)[1]
    rows = blends(sift, near, QUERIES + np.arange(ROWS) % (len(sift) - QUERIES))
    queries = blends(sift, near, QUERIES + np.arange(QUERIES))
    strangers, samples = np.split(blends(sift, near, np.arange(3 * CHECKED)), [CHECKED])
    checked = np.vstack([queries[:CHECKED], strangers])
    exact = timed(partial(lambda index: index.search(checked)[1], nearkin.Index(rows)))
    task = Work("blends", rows, queries, False, exact.result[:CHECKED])
    strange = Work("strangers", rows, strangers, False, exact.result[CHECKED:])
    built = timed(lambda: nearkin.Index(rows, recall=0.95))
    batch = race({"": lambda: built.result.search(queries)[1]}, rounds=3)[""]

    print(hardware())
    print_header(f"{ROWS:,} × {rows.shape[1]}, recall 0.95", "")
    print_row("Build, calibration included", duration(built.seconds))
    print_row("Queries a second", f"{QUERIES / batch.seconds:,.0f} (exact: {len(checked) / exact.seconds:,.0f})")
    print_row("Recall@10 on unseen queries", f"{task.recall(batch.result[:CHECKED]):.3f}")
    print_row("Memory ÷ f32 bytes", f"{built.result.info['bytes'] / rows.nbytes:.2f}")
    with tempfile.TemporaryDirectory(dir=data.CACHE) as folder:
        path = Path(folder) / "blends.nk"
        built.result.save(path)
        opened = timed(lambda: nearkin.load(path))
        print_row(f"Opening its {path.stat().st_size / 1e9:.1f} GB file", duration(opened.seconds))
        print_row("The first query after that", duration(timed(lambda: opened.result.search(queries[0])).seconds))
    print_row("Recall@10 on strangers", f"{strange.recall(built.result.search(strangers)[1]):.3f}")
    built.result.calibrate(samples)
    print_row("The same after `calibrate` on others", f"{strange.recall(built.result.search(strangers)[1]):.3f}")


if __name__ == "__main__":
    main()
