"""The approximate peers, each behind one small interface.

Under cosine they are given unit vectors and the inner product. `effort` is the number that a sweep raises until the
recall is reached, and `variants` are the values of a second setting, each of which gets its own sweep.
"""

import math
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from benchmarks.timing import THREADS


class Peer:
    name: ClassVar[str]
    variants: ClassVar[tuple[int, ...]] = (0,)
    index: Any

    def __init__(self, rows: np.ndarray, cosine: bool) -> None:
        self.rows, self.cosine, self.columns = rows, cosine, rows.shape[1]
        self.lists = 2 * math.isqrt(len(rows))

    def most_effort(self) -> int:
        return self.lists

    def build(self) -> None:
        raise NotImplementedError

    def save(self, path: Path) -> None:
        self.index.save(str(path))

    def load(self, path: Path) -> None:
        raise NotImplementedError

    def searcher(self, k: int, effort: int, variant: int, threads: int) -> Any:
        """A function from queries to ids."""
        raise NotImplementedError


class Graph(Peer):
    def most_effort(self) -> int:
        return 4096


class Faiss(Peer):
    def make(self, recipe: str) -> None:
        import faiss

        faiss.omp_set_num_threads(THREADS)
        self.index = faiss.index_factory(
            self.columns, recipe, faiss.METRIC_INNER_PRODUCT if self.cosine else faiss.METRIC_L2
        )
        self.index.train(self.rows[:: max(1, len(self.rows) // (50 * self.lists))])
        self.index.add(self.rows)

    def save(self, path: Path) -> None:
        import faiss

        faiss.write_index(self.index, str(path))

    def load(self, path: Path) -> None:
        import faiss

        self.index = faiss.read_index(str(path))

    def searching(self, k: int, threads: int, parameters: str) -> Any:
        import faiss

        faiss.omp_set_num_threads(threads)
        faiss.ParameterSpace().set_index_parameters(self.index, parameters)
        return lambda queries: self.index.search(queries, k)[1]


class FaissHnsw(Faiss, Graph):
    name = "FAISS HNSW"

    def build(self) -> None:
        self.make("HNSW32")

    def searcher(self, k: int, effort: int, variant: int, threads: int) -> Any:
        return self.searching(k, threads, f"efSearch={effort}")


class FaissFastScan(Faiss):
    name = "FAISS IVF-PQ FastScan"
    variants = (2, 5, 15)

    def build(self) -> None:
        self.make(f"IVF{self.lists},PQ{self.columns // 2}x4fs,RFlat")

    def searcher(self, k: int, effort: int, variant: int, threads: int) -> Any:
        return self.searching(k, threads, f"nprobe={effort},k_factor_rf={variant}")


class SymphonyQg(Graph):
    name = "SymphonyQG"

    def build(self) -> None:
        from rabitqlib import SymqgIndex

        self.index = SymqgIndex(self.columns, metric="ip" if self.cosine else "l2", seed=0)
        self.index.add(self.rows, num_threads=THREADS)

    def load(self, path: Path) -> None:
        from rabitqlib import SymqgIndex

        self.index = SymqgIndex.load(path)

    def searcher(self, k: int, effort: int, variant: int, threads: int) -> Any:
        return lambda queries: self.index.search(queries, k, effort, num_threads=threads)[0]


class Hnswlib(Graph):
    name = "hnswlib"

    def start(self) -> None:
        import hnswlib

        self.index = hnswlib.Index("ip" if self.cosine else "l2", self.columns)

    def build(self) -> None:
        self.start()
        self.index.init_index(len(self.rows), M=16, ef_construction=100)
        self.index.add_items(self.rows, num_threads=THREADS)

    def save(self, path: Path) -> None:
        self.index.save_index(str(path))

    def load(self, path: Path) -> None:
        self.start()
        self.index.load_index(str(path))

    def searcher(self, k: int, effort: int, variant: int, threads: int) -> Any:
        self.index.set_ef(effort)
        return lambda queries: self.index.knn_query(queries, k, num_threads=threads)[0]


class Lorann(Peer):
    name = "LoRANN"
    variants = (4, 12, 40)

    def build(self) -> None:
        import lorann

        # Its advice is 128 from 200 columns up, which loses too much where the variance is spread evenly.
        variances = np.linalg.eigvalsh(np.cov(self.rows[:: len(self.rows) // 5000].T))[::-1]
        reduced = 128 if self.columns >= 200 and variances[:128].sum() > 0.9 * variances.sum() else None
        self.index = lorann.LorannIndex(
            self.rows, self.lists, reduced, distance=lorann.IP if self.cosine else lorann.L2
        )
        self.index.build(n_threads=THREADS)

    def load(self, path: Path) -> None:
        import lorann

        self.index = lorann.LorannIndex.load(str(path))

    def searcher(self, k: int, effort: int, variant: int, threads: int) -> Any:
        return lambda queries: self.index.search(queries, k, effort, variant * k, n_threads=threads)


class Scann(Peer):
    name = "ScaNN"
    variants = (2, 5, 15)

    def build(self) -> None:
        import scann

        builder = scann.scann_ops_pybind.builder(self.rows, 10, "dot_product" if self.cosine else "squared_l2")
        builder = builder.tree(
            self.lists, 1, training_sample_size=50 * self.lists, spherical=self.cosine, quantize_centroids=True
        )
        builder = builder.score_ah(2, anisotropic_quantization_threshold=0.2 if self.cosine else math.nan)
        self.index = builder.reorder(100).set_n_training_threads(THREADS).build()

    def save(self, path: Path) -> None:
        path.mkdir(exist_ok=True)
        self.index.serialize(str(path))

    def load(self, path: Path) -> None:
        import scann

        self.index = scann.scann_ops_pybind.load_searcher(str(path))

    def searcher(self, k: int, effort: int, variant: int, threads: int) -> Any:
        if threads == 1:
            return lambda queries: self.index.search_batched(queries, k, variant * k, effort)[0]
        self.index.set_num_threads(threads)
        return lambda queries: self.index.search_batched_parallel(queries, k, variant * k, effort, batch_size=128)[0]


PEERS = [SymphonyQg, FaissHnsw, FaissFastScan, Lorann, Scann, Hnswlib]
