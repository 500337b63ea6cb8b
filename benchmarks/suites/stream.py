"""StreamingKernelPCA beside Nystroem + IncrementalPCA."""

from functools import partial
from itertools import product

import numpy as np
from sklearn.decomposition import IncrementalPCA
from sklearn.kernel_approximation import Nystroem

from benchmarks import datasets
from benchmarks.harness import Table, duration, race, speed_up
from benchmarks.kernel_pca import RANK, problem
from kernspace import GHA, KHA, KernelPCA, StreamingKernelPCA, SubKHA

N_ROWS = 102_400
PEER_ROWS = 4096  # its time per row is the same from the first batch on


def our_stream(task, n_landmarks, half_life=None):
    return StreamingKernelPCA(RANK, n_landmarks=n_landmarks, half_life=half_life, gamma=task.gamma)


def peer_stream(task, n_landmarks, dtype=np.float64):
    features = Nystroem(gamma=task.gamma, n_components=n_landmarks, random_state=0)
    return features.fit(task.X[:1024].astype(dtype)), IncrementalPCA(RANK, copy=False)


def throughput(data):
    table = Table(
        "Learning a stream",
        f"""Time per row over {N_ROWS:,} rows, from an empty model. The peer's landmarks are fixed
        and it cannot forget; ours move. It gets the better of float32 and float64.""",
        [
            "data",
            "landmarks",
            "batch",
            "peer",
            "kernspace",
            "speed-up",
            "half-life 1000",
            "speed-up",
        ],
    )

    def ours(task, n_landmarks, half_life, batches):
        model = our_stream(task, n_landmarks, half_life)
        for batch in batches:
            model.partial_fit(batch)
        return model.explained_variance_

    def peer(features, pca, batches):
        for batch in batches:
            pca.partial_fit(features.transform(batch))

    for name, n_landmarks, size in product(("patches", "letter"), (100, 300), (1024, 64)):
        task = problem(data, name, 200_000)
        batches = np.split(task.X[:N_ROWS], N_ROWS // size)
        few = np.array(batches[:: N_ROWS // PEER_ROWS])
        times = race(
            [
                partial(peer, *peer_stream(task, n_landmarks, dtype), few.astype(dtype))
                for dtype in (np.float32, np.float64)
            ],
            *(partial(ours, task, n_landmarks, half_life, batches) for half_life in (None, 1000)),
        )
        times = np.divide(times, (PEER_ROWS, N_ROWS, N_ROWS))
        cells = [x for t in times[1:] for x in (duration(t), speed_up(times[0], t))]
        table.add(name, n_landmarks, size, duration(times[0]), *cells)
    return table


def single_rows(data):
    table = Table(
        "One row at a time",
        "`update` beside the peer's `transform` and `partial_fit`, per row, on letter.",
        ["landmarks", "peer", "kernspace", "speed-up"],
    )
    task = problem(data, "letter", 200_000)

    def ours(model):
        for at in range(4096):
            model.update(task.X[at : at + 1])

    def peer(features, pca):
        for at in range(256):
            mapped = features.transform(task.X[at : at + 1])
            pca.transform(mapped)
            pca.partial_fit(mapped)

    for n_landmarks in (100, 300):
        features, pca = peer_stream(task, n_landmarks)
        pca.partial_fit(features.transform(task.X[:1024]))
        model = our_stream(task, n_landmarks).fit(task.X[:5000])
        times = np.divide(race([partial(peer, features, pca)], partial(ours, model)), (256, 4096))
        table.add(n_landmarks, *map(duration, times), speed_up(*times))
    return table


def accuracy(data):
    table = Table(
        "Streams that change",
        """The variance that ten components capture after one pass, as a share of what a batch
        fit with as many k-means landmarks captures. The shift moves 10 normal columns by 4.""",
        ["stream", "50 landmarks", "100 landmarks", "200 landmarks"],
    )
    shifted = np.random.default_rng(0).normal(size=(250_000, 10))
    shifted[200_000:] += 4
    streams = {"shift at row 200,000": shifted}
    for name, (X, y) in (("USPS", datasets.usps(data)), ("letter", datasets.letter(data))):
        streams[f"{name}, sorted by class"] = X[np.argsort(y, kind="stable")]

    def share(X, n_landmarks):
        stream = StreamingKernelPCA(RANK, n_landmarks=n_landmarks).fit(X)
        batch = KernelPCA(RANK, n_landmarks=n_landmarks, gamma=stream.gamma_).fit(X)
        return f"{stream.transform(X).var(axis=0).sum() / batch.explained_variance_.sum():.1%}"

    for name, X in streams.items():
        table.add(name, *(share(X, n_landmarks) for n_landmarks in (50, 100, 200)))
    return table


def hebbian_defaults(data):
    table = Table(
        "The Hebbian learners at their defaults",
        """The variance that five components capture on standardised columns, as a share of what
        the batch solver's do. SubKHA and GHA take one pass in the file's order; KHA is given
        the first 2,000 rows. The defaults were chosen on other data.""",
        ["data", "SubKHA", "KHA", "GHA"],
    )
    tables = {
        "concrete": datasets.concrete(data),
        "letter": datasets.letter(data)[0],
        "shuttle": datasets.shuttle(data)[0],
        "USPS": datasets.usps(data)[0],
    }

    def share(model, X):
        kernel = getattr(model.fit(X), "kernel", "linear")
        batch = KernelPCA(5, kernel=kernel, gamma=model.gamma_).fit(X)
        return f"{model.transform(X).var(axis=0).sum() / batch.explained_variance_.sum():.1%}"

    for name, X in tables.items():
        X = datasets.standardized(X)
        table.add(name, share(SubKHA(5), X), share(KHA(5), X[:2000]), share(GHA(5), X))
    return table


TABLES = [throughput, single_rows, accuracy, hebbian_defaults]
