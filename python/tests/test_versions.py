"""Every read sees one whole version, whatever threads, signals, forks, other processes and the memory do."""

import os
import random
import signal
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import nearkin

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="needs fork, signals and modes"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]
COMMAND = [sys.executable, "-m", "nearkin"]


def low_rank(rows, columns, seed=0):
    basis = np.random.default_rng(0).normal(size=(12, columns))
    return (np.random.default_rng(seed + 1).normal(size=(rows, 12)) @ basis).astype(np.float32)


def in_a_child(work):
    """Whether `work` returns in a forked process, and soon."""
    pid = os.fork()
    if pid == 0:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(120)
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


@contextmanager
def interrupted_after(seconds):
    def interrupt(*_):
        raise KeyboardInterrupt

    earlier = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)


@pytest.mark.parametrize("options", [{}, {"recall": 0.9, "compact": True}], ids=["in memory", "in a file"])
def test_every_read_is_of_one_whole_version(options, tmp_path):
    """A version is known by its marker row. Each write replaces that row and a random few of the others."""
    rows, random_numbers = 1500, np.random.default_rng(0)
    queries = random_numbers.integers(0, 99, (3, 20)).astype(np.float32)
    versions = [random_numbers.integers(0, 99, (rows, 20)).astype(np.float32)]
    versions[0][0] = 0
    index = nearkin.Index(versions[0], ids=np.arange(rows), **options)
    probes = np.vstack([np.zeros((1, 20)), queries])

    def read(index):
        distances, ids = index.search(probes, 5)
        version = versions[round(distances[0, 0] * 1024)]
        truth = np.sqrt(((probes[:, None] - version[None].astype(float)) ** 2).sum(axis=2))
        assert (distances == np.sort(truth)[:, :5]).all()
        assert (distances == np.take_along_axis(truth, ids, axis=1)).all()

    def write(index):
        ids = np.append(0, random_numbers.choice(np.arange(1, rows), random_numbers.integers(1, 600), replace=False))
        version = versions[round(index.get(0)[0, 0] * 1024)].copy()
        version[ids] = random_numbers.integers(0, 99, (len(ids), 20))
        version[0] = np.eye(20)[0] * len(versions) / 1024
        versions.append(version)
        index.upsert(version[ids], ids)

    def save_and_read():
        index.save(tmp_path / "index.nk")
        read(nearkin.load(tmp_path / "index.nk"))

    def fork_and_write():
        assert in_a_child(lambda: [(write(index), read(index)) for _ in range(3)])

    def repeat(work):
        while not ended.is_set():
            work()

    ended, choose = threading.Event(), random.Random(0)
    with ThreadPoolExecutor(4) as pool:
        works = [lambda: read(index), lambda: read(index), save_and_read]
        others = [pool.submit(repeat, work) for work in works]
        try:
            for _ in range(60):
                try:
                    with interrupted_after(choose.uniform(1e-4, 0.01)):
                        write(index)
                except KeyboardInterrupt:
                    pass
                if choose.random() < 0.15:
                    fork_and_write()
        finally:
            ended.set()
    assert [other.result() for other in others] == [None] * 3
    assert len(index) == rows


@pytest.mark.parametrize("busy", ["add", "first search"])
def test_others_go_on_while_a_thread_is_busy(busy):
    rows = low_rank(60_000, 64)
    index = nearkin.Index(rows[:6000], recall=0.9, threads=1) if busy == "add" else nearkin.Index(rows, threads=1)
    work = (lambda: index.add(rows[6000:])) if busy == "add" else (lambda: index.search(rows[:8000]))

    def add_and_find():
        assert index.add(rows[0] + 99) == index.search(rows[0] + 99, 1, allow=index.ids[-1:])[1].item()

    thread = threading.Thread(target=work)
    thread.start()
    time.sleep(0.005)
    answered = [index.search(rows[7], 1)[1].item() for _ in range(3)]
    assert thread.is_alive()
    assert in_a_child(add_and_find)
    thread.join()
    assert answered == [7] * 3


@pytest.mark.parametrize("change", ["add", "remove"])
def test_ctrl_c_leaves_the_old_version(change):
    rows = low_rank(60_000, 64)
    index = nearkin.Index(rows[:28_000], recall=0.9)
    before, work = index.info, lambda: index.add(rows[28_000:]) if change == "add" else index.remove(np.arange(22_000))
    with pytest.raises(KeyboardInterrupt), interrupted_after(0.005):
        work()
    assert index.info == before


CAPPED = """
import pickle, resource, numpy as np, nearkin
rows = np.random.default_rng(0).random((30_000, 8), np.float32)
index = nearkin.Index(rows)
wide = np.zeros((1_200_000, 64), np.float32)
wide[0] = 0.5
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (250 << 20),) * 2)
for call in (
    lambda: index.search(rows, 20_000),
    lambda: index.search(rows, 20_000, at_most=True),
    lambda: index.within(rows, 1e9),
    lambda: index.within(np.tile(rows, (9, 1)), 1e9),
    lambda: index.get(np.zeros(9_000_000, np.int64)),
    lambda: index.add(wide.reshape(-1, 8)),
    lambda: nearkin.Index(wide),
    lambda: nearkin.fit(wide, np.arange(len(wide)) % 2),
):
    try:
        call()
    except MemoryError:
        print("refused", len(index), index.search(rows[5], 1)[1].item())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_a_call_that_does_not_fit_raises_and_leaves_the_index_whole():
    ended = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, text=True, check=False)
    assert (ended.stdout, ended.returncode) == ("refused 30000 5\n" * 8, 0), ended.stderr


def test_a_mistyped_instruction_set_is_an_error():
    script = [sys.executable, "-c", "import nearkin; nearkin.Index([[1]])"]
    ended = subprocess.run(script, env=os.environ | {"NEARKIN_ISA": "avx-2"}, capture_output=True, check=False)
    assert b'ValueError: NEARKIN_ISA is "avx-2"; use avx512, avx-vnni, avx2' in ended.stderr


@pytest.mark.parametrize("make", [["fit", "--target", "y", "--plain", "-k", "1"], ["index"]], ids=["model", "index"])
def test_commands_that_rewrite_a_file_lose_nothing_and_publish_nothing(make, command, tmp_path):
    table, saved = tmp_path / "rows.csv", tmp_path / "saved.nk"
    table.write_text("x,y\n" + "".join(f"{row * 7 % 1999},{row % 2}\n" for row in range(2000)))
    piped = subprocess.run([*COMMAND, make[0], table, *make[1:], "-o", "/dev/stdout"], capture_output=True, check=True)
    saved.write_bytes(piped.stdout)
    saved.chmod(0o600)
    runs = [subprocess.Popen([*COMMAND, "add", saved, table], stdout=subprocess.DEVNULL) for _ in range(6)]
    assert [run.wait() for run in runs] == [0] * 6
    command("add", saved, table, "-o", tmp_path / "other.nk")
    other = nearkin.load(tmp_path / "other.nk")
    assert (other.info if make == ["index"] else other.summary)["rows"] == 16_000
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("*.nk")} == {0o600}
