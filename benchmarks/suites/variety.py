"""KernelPCA on every kernel and kind of input, with data that nothing was tuned on."""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline

from benchmarks import datasets
from benchmarks.harness import Table, race, speed_up
from kernspace import KernelPCA

RANK = 5
KERNELS = ("rbf", "poly", "cosine", "laplacian", "linear")


def documents(n_rows, n_words, rng):
    """Word counts: each row draws 40 words from one of 8 topics, each with its own Zipf order."""
    orders = np.array([rng.permutation(n_words) for _ in range(8)])
    words = orders[rng.integers(8, size=(n_rows, 1)), rng.zipf(1.3, (n_rows, 40)) % n_words]
    rows = np.repeat(np.arange(n_rows, dtype=np.int32), 40)  # the peer needs 32-bit indices
    return sparse.csr_array(
        (np.ones(words.size), (rows, words.ravel().astype(np.int32))), shape=(n_rows, n_words)
    )


def inputs():
    rng = np.random.default_rng(0)
    for n_rows, n_columns in ((200_000, 8), (20_000, 500)):
        X = datasets.curved_sheet(n_rows, n_columns, rng)
        yield f"{n_rows:,} x {n_columns}", X
        yield "the same, float32", X.astype(np.float32)
    yield "50,000 x 20,000, sparse", documents(50_000, 20_000, rng)


def matching_peer(X, ours):
    """The cheapest peer that captures as much variance as ours, less half a percent."""
    if ours.kernel == "linear":
        return PCA(RANK, random_state=0)
    head, tail = X[:3000], X[-3000:]
    goal = 0.995 * ours.transform(tail).var(axis=0).sum()
    for count in np.geomspace(8, 1024, 15).astype(int):
        features = Nystroem(ours.kernel, gamma=ours.gamma_, n_components=count, random_state=0)
        peer = make_pipeline(features, PCA(RANK, svd_solver="covariance_eigh", copy=False))
        if peer.fit(head).transform(tail).var(axis=0).sum() >= goal:
            break
    return peer


def kernels_and_inputs(_):
    table = Table(
        "Kernels and kinds of input",
        """Speed-up of fit / transform with defaults, five components. The peer is Nystroem + PCA
        with the fewest landmarks, up to 1,024, that come within 0.5% of our held-out variance (its
        search is not timed, ours is), and plain PCA for the linear kernel. It works in float32
        when given that; kernspace always works in float64. The Laplacian gets a
        twentieth of the rows.""",
        ["input", *KERNELS],
    )
    for name, X in inputs():
        cells = []
        for kernel in KERNELS:
            rows = X[: X.shape[0] // 20] if kernel == "laplacian" else X
            ours = KernelPCA(RANK, kernel=kernel).fit(rows)
            peer = matching_peer(rows, ours)
            times = (
                race([partial(getattr(peer, x), rows)], partial(getattr(ours, x), rows), budget=0)
                for x in ("fit", "transform")
            )
            cells.append(" / ".join(speed_up(*pair) for pair in times))
        table.add(name, *cells)
    return table


TABLES = [kernels_and_inputs]
