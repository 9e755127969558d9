"""Exact search through `nearkin.Index`, against the fastest peer on each row, with equal threads.

Every peer that can do a row's work is tried on a part of it, and the fastest are then timed on all of it, in turn with
nearkin. nearkin's distances are checked against a plain computation, and the peer's against nearkin's.
"""

import argparse
import json
import re
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

import nearkin
from benchmarks import data, exact_limits
from benchmarks.exact_peers import EXPONENTS, PANORAMAS, PEERS, Built, Peer
from benchmarks.exact_rows import Row, rows
from benchmarks.timing import against, duration, hardware, in_new_process, print_header, print_row, race, timed

REMEMBERED = data.CACHE / "exact-peers.json"
# The targets for the geometric means of these groups of rows.
MEANS = {"Wide": 10, "Untuned": 10, "AVX2": 4, "AVX-VNNI": 4}


class Result(NamedTuple):
    shape: str
    seconds: float
    peer: str
    peer_seconds: float


class Contest:
    """One row's data, and its work as nearkin and as each peer does it."""

    def __init__(self, row: Row) -> None:
        self.row = row
        self.stored, self.queries = data.split(row.load(), row.queries)
        self.k = row.k
        if row.are_zeros:
            self.queries = np.zeros_like(self.queries)
        if row.work == "all against all":
            self.queries, self.k = self.stored, row.k + 1
        self.options = {"metric": row.metric, "p": EXPONENTS["minkowski"] if row.metric == "minkowski" else None}
        self.index = nearkin.Index(self.stored, **self.options)
        if row.work not in ("build", "fit and search"):
            self.index.prepare(k=self.k)
        self.radius = float(np.median(self.index.search(self.queries[:99])[0][:, -1])) if row.work == "radius" else 0
        self.size = len(self.stored if row.work == "build" else self.queries)

    def ours(self) -> Any:
        match self.row.work:
            case "build":
                return nearkin.Index(self.stored, **self.options)
            case "fit and search":
                return nearkin.Index(self.stored, **self.options).search(self.queries, self.k)[0]
            case "one at a time":
                return np.vstack([self.index.search(query, self.k)[0] for query in self.queries])
            case "radius":
                return self.index.within(self.queries, self.radius)[0]
            case "all against all":
                return self.index.search(None, self.row.k)[0]
        return self.index.search(self.queries, self.k)[0]

    def peers(self) -> list[Peer]:
        (count, columns), row = self.stored.shape, self.row
        peers = [peer for peer in PEERS if self.peer_metric in peer.metrics]
        if row.isa:
            return [peer for peer in peers if peer.name == "FAISS"]
        if row.work == "one at a time":
            peers += PANORAMAS
        if row.work == "build":
            return [peer for peer in peers if peer.is_tree]
        # These would take many seconds to build, and lose by far on a tenth of the rows or columns.
        if count > 2_000_000:
            return peers[:2]
        may_be_tree = columns <= 20 or (count < 10_000 and columns < 1000) or row.is_hard
        return [peer for peer in peers if may_be_tree or not peer.is_tree]

    @property
    def peer_metric(self) -> str:
        return "euclidean" if self.row.metric == "cosine" else self.row.metric

    def theirs(self, peer: Peer) -> Callable[[int], tuple[Built, Any]] | None:
        """The peer's work on the first so many queries, or rows to build from."""
        stored, queries = self.stored, self.queries
        # Cosine is fastest in every peer as Euclidean distance on unit vectors, which they are given for free.
        if self.row.metric == "cosine":
            stored, queries = normalize(stored), normalize(queries)
        stored, queries, k = peer.prepare(stored), peer.prepare(queries), self.k
        if self.row.work == "build":
            return lambda count: (peer.build(stored[:count], self.peer_metric), None)
        if self.row.work == "fit and search":
            return lambda count: (built := peer.build(stored, self.peer_metric), built.nearest(queries[:count], k))
        built = peer.build(stored, self.peer_metric)
        if self.row.work == "radius":
            return built.within and (lambda count: (built, built.within(queries[:count], self.radius)))
        if self.row.work == "one at a time":
            return lambda count: (built, np.vstack([built.nearest(query[None], k) for query in queries[:count]]))
        return lambda count: (built, built.nearest(queries[:count], k))

    def agrees(self, ours: Any, built: Built, theirs: Any) -> bool:
        """Whether a peer's answer to the first queries is nearkin's, within what f32 arithmetic can tell."""
        if self.row.work == "build":
            return True
        if self.row.work == "radius":
            counts = np.diff(theirs) if isinstance(theirs[0], np.integer) else [len(found) for found in theirs]
            return np.mean([len(found) == count for found, count in zip(ours, counts, strict=False)]) > 0.97
        theirs = np.maximum(theirs.reshape(len(theirs), -1)[:, -self.row.k :], 0) ** (1 / built.power)
        theirs = theirs**2 / (1 if self.row.are_zeros else 2) if self.row.metric == "cosine" else theirs
        ours = ours[: len(theirs)]
        return np.mean(np.abs(theirs - ours) <= 0.01 * np.maximum(ours[:, -1:], np.median(ours))) > 0.999

    def check(self, ours: Any) -> None:
        """Fails unless nearkin's answers to a few queries are those of a plain computation in f64."""
        if self.row.work == "build":
            ours = ours.search(self.queries[:4], self.k)[0]
        picked = np.linspace(0, len(ours) - 1, np.clip(100_000_000 // self.stored.size, 2, 16), dtype=int)
        metric = self.row.metric.replace("manhattan", "cityblock")
        options = {"p": self.options["p"]} if self.options["p"] else {}
        parts = np.array_split(self.stored, 1 + self.stored.size // 200_000)
        measured = np.hstack([cdist(self.queries[picked], part, metric, **options) for part in parts])
        # The cosine distance from a zero vector is 1.
        measured[np.isnan(measured)] = 1
        for query, distances in zip(picked, measured, strict=True):
            found = ours[query]
            if self.row.work == "radius":
                found = found[found < self.radius * (1 - 1e-9)]
                expected = np.sort(distances[distances < self.radius * (1 - 1e-9)])
            else:
                expected = np.sort(np.partition(distances, self.k)[: self.k])[-self.row.k :]
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12, err_msg=self.row.name)


def estimate(work: Callable[[int], Any], first: int, size: int, to_beat: float) -> tuple[float, Any]:
    """The seconds for all the work, from growing parts of it, and the answer to the last part."""
    count = min(size, first)
    last_count, (last_seconds, answer) = count, timed(partial(work, count))
    total = last_seconds
    while count < size:
        count = min(size, 4 * count)
        seconds, answer = timed(partial(work, count))
        # The slope leaves out what each call costs, but a slow first call can make it far too small.
        each = max((seconds - last_seconds) / (count - last_count), seconds / count / 2)
        total = seconds + each * (size - count)
        # Scans reach their speed only on some hundreds of queries.
        if (seconds > 0.1 and count >= min(200, size // 5)) or total > 20 * to_beat or seconds > to_beat:
            break
        last_count, last_seconds = count, seconds
    return total, answer


def run(row: Row, remembered: tuple[str, float] | None) -> Result:
    contest = Contest(row)
    shape = "{:,} × {}".format(*contest.stored.shape) + ("" if row.work == "build" else f", {contest.size:,}")
    ours = contest.ours()
    contest.check(ours)
    if remembered:
        return Result(shape, race({"nearkin": contest.ours}, budget=0.4)["nearkin"].seconds, *remembered)

    estimates, entrants = {}, {}
    first = contest.size // 64 if row.work == "build" else int(np.clip(contest.size // 64, 4, 64))
    for peer in contest.peers():
        if work := contest.theirs(peer):
            seconds, answer = estimate(work, first, contest.size, min(estimates.values(), default=np.inf))
            if not row.is_hard or contest.agrees(ours, *answer):
                estimates[peer.name], entrants[peer.name] = seconds, partial(work, contest.size)
    # Whoever may be within reach of the best real time so far is timed on all the work.
    full: dict[str, float] = {}
    for name in sorted(estimates, key=estimates.get):
        if estimates[name] < 1.5 * min(full.values(), default=np.inf):
            full[name] = timed(entrants[name]).seconds
    finalists = {name: entrants[name] for name in full if full[name] < 1.25 * min(full.values())}
    times = race({"nearkin": contest.ours} | finalists, rounds=15, budget=0.4)
    seconds = times.pop("nearkin").seconds
    peer = min(times, key=lambda name: times[name].seconds)
    remark = "" if contest.agrees(ours, *times[peer].result) else " (inexact)"
    return Result(shape, seconds, peer + remark, min(times[peer].seconds, full[peer]))


def remembered_peers() -> dict[str, tuple[str, float]]:
    return json.loads(REMEMBERED.read_text()) if REMEMBERED.exists() else {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for rows; 'limits' for memory")
    parser.add_argument("--quick", action="store_true", help="take the peers' times from their last run, for tuning")
    arguments = parser.parse_args()
    wanted = re.compile(arguments.filter, re.IGNORECASE).search

    print(hardware())
    print_header("Work", "Rows × columns, queries", "nearkin", "Fastest peer", "Its time", "Ratio", "Target")
    ratios: dict[str, list[float]] = {}
    for row in (row for row in rows() if wanted(row.name)):
        known = remembered_peers().get(row.name) if arguments.quick else None
        # FAISS, and the BLAS inside it, have no use for VNNI on floats, so both sets hold them to AVX2.
        held = {"NEARKIN_ISA": row.isa or "", "FAISS_SIMD_LEVEL": "AVX2"}
        result = in_new_process(run, row, known, environment=held) if row.isa else run(row, known)
        REMEMBERED.write_text(json.dumps(remembered_peers() | {row.name: (result.peer, result.peer_seconds)}))
        ratio = result.peer_seconds / result.seconds
        times = (duration(result.seconds), result.peer, duration(result.peer_seconds))
        print_row(row.name, result.shape, *times, *against(ratio, row.target))
        ratios.setdefault(row.group, []).append(ratio)
    for group, target in MEANS.items():
        if len(ratios.get(group, [])) > 1:
            print_row(
                f"{group}: geometric mean", "", "", "", "", *against(statistics.geometric_mean(ratios[group]), target)
            )
    if wanted("limits"):
        exact_limits.main()


if __name__ == "__main__":
    main()
