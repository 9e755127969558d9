"""The approximate peers, each behind one small interface.

Under cosine they are given unit vectors and the inner product. `effort` is the number that a sweep raises until the
recall is reached, and `variants` are the values of a second setting, each of which gets its own sweep. Each graph is
built in two ways, the second with more edges and a wider search.
"""

import functools
import math
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from benchmarks.timing import THREADS


class Peer:
    name: ClassVar[str]
    variants: ClassVar[tuple[int, ...]] = (0,)
    variant_label: ClassVar[str] = ""
    index: Any

    def __init__(self, rows: np.ndarray, cosine: bool) -> None:
        self.rows, self.cosine, self.columns = rows, cosine, rows.shape[1]
        self.lists = 2 * math.isqrt(len(rows))

    @classmethod
    def label(cls, variant: int) -> str:
        return cls.name + cls.variant_label.format(variant)

    def most_effort(self) -> int:
        return self.lists

    def sample(self) -> np.ndarray:
        """The rows that train the lists."""
        return self.rows[:: max(1, len(self.rows) // (50 * self.lists))]

    def build(self) -> None:
        raise NotImplementedError

    def save(self, path: Path) -> None:
        self.index.save(str(path))

    def load(self, path: Path) -> None:
        raise NotImplementedError

    def searcher(self, k: int, effort: int, variant: int, threads: int) -> Any:
        """A function from queries to ids."""
        raise NotImplementedError

    def tune(self, variant: int) -> None:
        """Lets the library fit itself to the machine, before it is timed."""


class Graph(Peer):
    def most_effort(self) -> int:
        return 4096


class Faiss(Peer):
    def make(self, recipe: str, parameters: str = "") -> None:
        import faiss

        faiss.omp_set_num_threads(THREADS)
        self.index = faiss.index_factory(
            self.columns, recipe, faiss.METRIC_INNER_PRODUCT if self.cosine else faiss.METRIC_L2
        )
        faiss.ParameterSpace().set_index_parameters(self.index, parameters)
        self.index.train(self.sample())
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
    degree, breadth = 32, 40

    def build(self) -> None:
        self.make(f"HNSW{self.degree}", f"efConstruction={self.breadth}")

    def searcher(self, k: int, effort: int, variant: int, threads: int) -> Any:
        return self.searching(k, threads, f"efSearch={effort}")


class FaissHnswDense(FaissHnsw):
    name = "FAISS HNSW, dense"
    degree, breadth = 48, 200


class FaissSq8(Faiss):
    name = "FAISS IVF-SQ8"

    def build(self) -> None:
        self.make(f"IVF{self.lists},SQ8")

    def searcher(self, k: int, effort: int, variant: int, threads: int) -> Any:
        return self.searching(k, threads, f"nprobe={effort}")


class FaissFastScan(Faiss):
    name = "FAISS IVF-PQ FastScan"
    variants, variant_label = (2, 5, 15), ", {}k re-ranked"

    def build(self) -> None:
        self.make(f"IVF{self.lists},PQ{self.columns // 2}x4fs,RFlat")

    def searcher(self, k: int, effort: int, variant: int, threads: int) -> Any:
        return self.searching(k, threads, f"nprobe={effort},k_factor_rf={variant}")


class SymphonyQg(Graph):
    name = "SymphonyQG"
    degree, breadth = 32, 200

    def build(self) -> None:
        from rabitqlib import SymqgIndex

        metric = "ip" if self.cosine else "l2"
        self.index = SymqgIndex(
            self.columns, max_degree=self.degree, ef_construction=self.breadth, metric=metric, seed=0
        )
        self.index.add(self.rows, num_threads=THREADS)

    def load(self, path: Path) -> None:
        from rabitqlib import SymqgIndex

        self.index = SymqgIndex.load(path)

    def searcher(self, k: int, effort: int, variant: int, threads: int) -> Any:
        return lambda queries: self.index.search(queries, k, effort, num_threads=threads)[0]


class SymphonyQgDense(SymphonyQg):
    name = "SymphonyQG, dense"
    degree, breadth = 64, 400


class RabitqIvf(Peer):
    name = "RaBitQ IVF"
    variants, variant_label = (8, 16), ", {}-bit tables"
    bits = 7

    def build(self) -> None:
        from rabitqlib import IvfIndex

        self.index = IvfIndex(self.columns, self.lists, nbits=self.bits, metric="ip" if self.cosine else "l2", seed=0)
        self.index.train(self.sample(), num_threads=THREADS)
        self.index.add(self.rows, num_threads=THREADS, fast_quantization=True)

    def load(self, path: Path) -> None:
        from rabitqlib import IvfIndex

        self.index = IvfIndex.load(path)

    def searcher(self, k: int, effort: int, variant: int, threads: int) -> Any:
        precise = variant == 16
        return lambda queries: self.index.search(queries, k, effort, high_accuracy=precise, num_threads=threads)[0]


class RabitqIvfSmall(RabitqIvf):
    name = "RaBitQ IVF, 5 bits"
    bits = 5


class Glass(Graph):
    """HNSW, walked on codes of `variant` bits and re-ranked in float16."""

    name = "Glass"
    degree, breadth = 32, 200
    variants, variant_label = (4, 8), ", {} bits"

    def __init__(self, rows: np.ndarray, cosine: bool) -> None:
        super().__init__(rows, cosine)
        self.coded = functools.cache(self.encode)

    def build(self) -> None:
        import glass

        glass.set_num_threads(THREADS)
        self.index = glass.Index("HNSW", "L2", "SQ8U", self.degree, self.breadth).build(self.rows)

    def load(self, path: Path) -> None:
        self.path = path

    def encode(self, bits: int) -> Any:
        import glass

        # A searcher takes its graph for itself.
        return glass.Searcher(glass.Graph(str(self.path)), self.rows, "L2", f"SQ{bits}U", "FP16")

    def tune(self, variant: int) -> None:
        self.coded(variant).optimize(THREADS)

    def searcher(self, k: int, effort: int, variant: int, threads: int) -> Any:
        coded = self.coded(variant)
        coded.set_ef(effort)
        return lambda queries: coded.batch_search(queries, k, threads)[0].reshape(-1, k)


class GlassDense(Glass):
    name = "Glass, dense"
    degree, breadth = 64, 400


class Hnswlib(Graph):
    name = "hnswlib"
    degree, breadth = 16, 100

    def start(self) -> None:
        import hnswlib

        self.index = hnswlib.Index("ip" if self.cosine else "l2", self.columns)

    def build(self) -> None:
        self.start()
        self.index.init_index(len(self.rows), M=self.degree, ef_construction=self.breadth)
        self.index.add_items(self.rows, num_threads=THREADS)

    def save(self, path: Path) -> None:
        self.index.save_index(str(path))

    def load(self, path: Path) -> None:
        self.start()
        self.index.load_index(str(path))

    def searcher(self, k: int, effort: int, variant: int, threads: int) -> Any:
        self.index.set_ef(effort)
        return lambda queries: self.index.knn_query(queries, k, num_threads=threads)[0]


class HnswlibDense(Hnswlib):
    name = "hnswlib, dense"
    degree, breadth = 32, 300


class Lorann(Peer):
    name = "LoRANN"
    variants, variant_label = (4, 12, 40), ", {}k re-ranked"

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
    variants, variant_label = (2, 5, 15), ", {}k re-ranked"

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


GRAPHS = [SymphonyQg, SymphonyQgDense, Glass, GlassDense, FaissHnsw, FaissHnswDense, Hnswlib, HnswlibDense]
PEERS = {kind.__name__: kind for kind in [*GRAPHS, RabitqIvf, RabitqIvfSmall, FaissSq8, FaissFastScan, Lorann, Scann]}
