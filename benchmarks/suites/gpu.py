"""KernelPCA on a GPU, beside the same machine's CPUs and beside plain PyTorch."""

from functools import partial
from importlib.util import find_spec

import numpy as np

from benchmarks import datasets
from benchmarks.harness import Table, best_times, duration, speed_up, timed
from kernspace import KernelPCA

RANK = 10


def nystroem_pca(X, gamma, n_landmarks, *, prune=False, block_rows=2**16):
    """scikit-learn's Nystroem + PCA in PyTorch, in blocks so that it fits the device.

    With `prune` it leaves out the directions that are lost in rounding, which is less work.
    """
    import torch

    chosen = np.random.default_rng(0).choice(len(X), n_landmarks, replace=False)
    landmarks = X[torch.asarray(chosen, device=X.device)]

    def kernel(rows):
        return torch.cdist(rows, landmarks).square_().mul_(-gamma).exp_()

    values, vectors = torch.linalg.eigh(kernel(landmarks))
    whitening = vectors * values.abs().clamp(min=1e-12).rsqrt()
    if prune:
        whitening = whitening[:, values > torch.finfo(X.dtype).eps * values[-1]]
    total = products = 0
    for rows in X.split(block_rows):
        features = kernel(rows) @ whitening
        total, products = total + features.sum(0), products + features.T @ features
    mean = total / len(X)
    axes = torch.linalg.eigh(products / len(X) - torch.outer(mean, mean))[1][:, -RANK:]
    return lambda rows: (kernel(rows) @ whitening - mean) @ axes


def compare(device, device_name, n_rows, n_landmarks):
    import torch

    table = Table(
        "Fit on a GPU",
        f"""Ten components of {n_rows:,} photo patches (64 columns) on {n_landmarks:,} landmarks,
        on {device_name}. The rows are on the device before the clock starts. Each time includes
        the choice of landmarks and the scores of 10,000 rows, whose variance is given as a share
        of that from the CPUs. kernspace computes in float64.""",
        ["method", "time", "kernspace on the GPU is", "variance"],
    )
    X = datasets.tiled(datasets.photo_patches(), n_rows, np.random.default_rng(0))
    gamma = 1 / (2 * X[:100_000].var(axis=0).sum())
    double = torch.asarray(X, device=device)

    def ours(rows):
        return KernelPCA(RANK, n_landmarks=n_landmarks, gamma=gamma).fit(rows).transform

    def variance(fit, rows):
        """Fetching a number also waits for the device."""
        scores = fit(rows)(rows[:10_000])
        return float(((scores - scores.mean(0)) ** 2).sum())

    plain = partial(nystroem_pca, gamma=gamma, n_landmarks=n_landmarks)
    pruned, single = partial(plain, prune=True), double.float()
    jobs = {
        "kernspace, GPU": partial(variance, ours, double),
        "PyTorch Nystroem + PCA, float64": partial(variance, plain, double),
        "PyTorch Nystroem + PCA, float32": partial(variance, plain, single),
        "the same, with weak directions pruned": partial(variance, pruned, single),
    }
    on_cpus, expected = timed(partial(variance, ours, X))
    times = best_times(*jobs.values(), budget=0)
    for (name, job), seconds in zip(jobs.items(), times, strict=True):
        table.add(name, duration(seconds), speed_up(seconds, times[0]), f"{job() / expected:.2%}")
    table.add("kernspace, all CPUs", duration(on_cpus), speed_up(on_cpus, times[0]), "100.00%")
    return table


def large_fit(_):
    if find_spec("torch"):
        import torch

        if torch.cuda.is_available():
            return compare("cuda", torch.cuda.get_device_name(), 10_000_000, 2000)
    print("No table: this suite needs a CUDA GPU and a PyTorch that can use it.")
    return None


TABLES = [large_fit]
