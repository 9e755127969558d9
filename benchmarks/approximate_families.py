"""Whether a recall of 0.95 holds where rows come in families: `python -m benchmarks.approximate_families`.

Each family is a real vector plus noise. Its spread is the distance between two members, as a share of that to the
nearest other family. A stranger is another real vector, and a relative is a new member of a family.
"""

import numpy as np

import nearkin
from benchmarks import data
from benchmarks.timing import print_header, print_row

ROWS, QUERIES = 100_000, 2000
SIZES_AND_SPREADS = [(2, 0.1), (4, 0.3), (20, 0.1), (20, 0.5), (20, 0.8), (60, 0.3), (200, 0.3)]


def recalls(vectors: np.ndarray, size: int, spread: float) -> list[float]:
    random = np.random.default_rng(0)
    strangers, parents = vectors[:QUERIES], vectors[QUERIES:][: ROWS // size]
    reach = spread * np.median(nearkin.Index(parents).search(strangers, 1)[0]) / np.sqrt(2)

    def members(of: np.ndarray) -> np.ndarray:
        noise = np.subtract(*vectors[random.integers(len(vectors), size=(2, len(of)))])
        return (of + noise * reach / np.linalg.norm(noise, axis=1).mean()).astype(np.float32)

    rows, relatives = members(parents.repeat(size, axis=0)), members(random.choice(parents, QUERIES))
    index, exact = nearkin.Index(rows, recall=0.95), nearkin.Index(rows)
    searches = [(strangers, 1), (strangers, 10), (relatives, 10)]
    return [np.mean(index.search(queries, k)[0] <= exact.search(queries, k)[0][:, -1:]) for queries, k in searches]


def main() -> None:
    for name in "minilm", "sift":
        vectors = np.random.default_rng(0).permutation(data.VECTOR_SETS[name]()[:120_000]).astype(np.float32)
        print_header(name, "Spread", "Strangers, k = 1", "Strangers, k = 10", "Relatives, k = 10")
        for size, spread in SIZES_AND_SPREADS:
            print_row(f"Families of {size}", spread, *(f"{recall:.3f}" for recall in recalls(vectors, size, spread)))


if __name__ == "__main__":
    main()
