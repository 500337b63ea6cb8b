"""Timing and result tables, shared by all suites."""

import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from joblib import Memory
from threadpoolctl import ThreadpoolController

remembered = Memory(Path(__file__).parents[1] / ".benchmarks_cache", verbose=0).cache
"""Keeps a slow peer's results on disk, by its arguments. Never use it on what is timed."""


def best_times(*jobs, budget=2.0, most=50):
    """Each job's best time in seconds, over at least two rounds.

    The jobs take turns, so that a busy moment on the machine hits them all. A pause before
    each lets the BLAS threads of the one before go to sleep.
    """
    best, deadline = [float("inf")] * len(jobs), time.perf_counter() + budget
    for done in range(most):
        if done >= 2 and time.perf_counter() > deadline:
            break
        for index, job in enumerate(jobs):
            time.sleep(0.1)
            spent = 0.0
            while spent < 0.05:
                taken = timed(job)[0]
                best[index], spent = min(best[index], taken), spent + taken
    return best


def race(peers, *ours, budget=2.0):
    """The best time of any peer, with all BLAS threads or with one, then the time of each of ours.

    scikit-learn often runs faster on one thread, because NumPy's and SciPy's pools collide.
    """
    controller = ThreadpoolController()

    def on_one_thread(job):
        with controller.limit(limits=1, user_api="blas"):
            job()

    serial = [partial(on_one_thread, peer) for peer in peers]
    times = best_times(*ours, *peers, *serial, budget=budget)
    return [min(times[len(ours) :]), *times[: len(ours)]]


def timed(job):
    """Seconds, and the job's result."""
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def speed_up(peer_seconds, our_seconds):
    return f"{peer_seconds / our_seconds:.1f}x"


@dataclass
class Table:
    """A titled result, with the method behind it. Rows are printed as they are added."""

    title: str
    method: str
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)

    def add(self, *cells):
        if not self.rows:
            print(f"\n{self.title}\n{' | '.join(self.header)}")
        self.rows.append([str(cell) for cell in cells])
        print(" | ".join(self.rows[-1]), flush=True)

    def markdown(self):
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return f"### {self.title}\n\n{' '.join(self.method.split())}\n\n{grid}\n"
