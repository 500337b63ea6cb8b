"""KernelPCA on every kernel and kind of input, with data that nothing was tuned on."""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA

from benchmarks import datasets
from benchmarks.harness import Table, race, speed_up
from benchmarks.kernel_pca import matching_peer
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


def peers(X, ours):
    if ours.kernel == "linear":
        return [PCA(RANK, random_state=0).fit(X)]
    # Dense centres make the Laplacian on sparse rows take minutes.
    choices = (False,) if sparse.issparse(X) and ours.kernel == "laplacian" else (True, False)
    return [matching_peer(ours, X, uses_kmeans).fit(X) for uses_kmeans in choices]


def kernels_and_inputs(_):
    table = Table(
        "Kernels and kinds of input",
        """Speed-up of fit / transform with defaults, for five components of synthetic tables. The
        peer is the faster of the matching pipelines with k-means and with random landmarks, and
        `PCA` for the linear kernel. The Laplacian gets a twentieth of the rows.""",
        ["input", *KERNELS],
    )
    for name, X in inputs():
        cells = []
        for kernel in KERNELS:
            rows = X[: X.shape[0] // 20] if kernel == "laplacian" else X
            ours = KernelPCA(RANK, kernel=kernel).fit(rows)
            rivals = peers(rows, ours)
            times = (
                race(
                    [partial(getattr(peer, method), rows) for peer in rivals],
                    partial(getattr(ours, method), rows),
                    budget=0,
                )
                for method in ("fit", "transform")
            )
            cells.append(" / ".join(speed_up(*pair) for pair in times))
        table.add(name, *cells)
    return table


TABLES = [kernels_and_inputs]
