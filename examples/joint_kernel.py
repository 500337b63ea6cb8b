"""The experiments of Wang and Meng (2015): joint kernel PCA against kernel PCA and Fisher.

ORL and COIL-20 are the paper's. Its AR faces are not public, so two ORL images a person stand in
for expressions, the same with a dark band over the test faces for occlusion, and Yale B for light.

"JKPCA" has one kernel for inputs and outputs, and "JKPCA2" two different ones. Every method's
kernels are chosen, for each number of components, by cross-validation on the training rows.
KPCA and KFDA label a row by its nearest training row. The last method is JKPCA2 under a second
reading of the paper's rule: the output whose pair has the least reconstruction error.
"""

import argparse
import warnings
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

from benchmarks import datasets
from benchmarks.harness import timed
from kernspace import JointKernelPCA, KernelFDA, KernelPCA

COUNTS = (1, 2, 3, 4, 6, 8, 10, 12)
POSES = (12, 24, 36, 48, 60)
METHODS = ("KPCA", "KFDA", "JKPCA", "JKPCA2", "JKPCA2, least error")


def split(X, y, is_training):
    return X[is_training], y[is_training], X[~is_training], y[~is_training]


def orl(data, n_training=5, is_occluded=False):
    """At the paper's 28 x 23 pixels. A band covers the eyes or the mouth of the test faces."""
    X, y = datasets.images(data / "orl" / "orl.npz")
    faces = X.reshape(-1, 28, 4, 23, 4).mean(axis=(2, 4))
    is_training = np.arange(len(y)) % 10 < n_training
    if is_occluded:
        tested = np.flatnonzero(~is_training)
        faces[tested[::2], 10:15] = faces[tested[1::2], 19:24] = 0
    return split(faces.reshape(len(y), -1), y, is_training)


def coil(data, n_poses=12):
    """The training poses are spread evenly round each object."""
    X, y = datasets.images(data / "coil20" / "coil20.npz")
    return split(X, y, np.arange(len(y)) % 6 < n_poses // 12)


def yale(data):
    """Each person's first two images to train, and every fourth of the others to test."""
    X, y = datasets.images(data / "yaleb" / "yaleb.npz")
    position = np.arange(len(y)) - np.searchsorted(y, y)
    used = (position < 2) | (position % 4 == 0)
    return split(X[used], y[used], position[used] < 2)


def problems(data):
    return {
        "ORL": orl(data),
        "COIL-20": coil(data),
        "Expression (ORL, 2 to train)": orl(data, 2),
        "Occlusion (ORL, 2 to train)": orl(data, 2, is_occluded=True),
        "Lighting (Yale B, 2 to train)": yale(data),
    }


def contenders(X, most):
    """Each method's models: linear, polynomial, and RBF kernels of three widths."""
    scale = 1 / (2 * X.var(axis=0).sum())
    kernels = [{"kernel": "linear"}, {"kernel": "poly"}]
    kernels += [{"kernel": "rbf", "gamma": factor * scale} for factor in (0.25, 1, 4)]

    def joint(inputs, outputs):
        renamed = {f"output_{name}": value for name, value in outputs.items()}
        return JointKernelPCA(most, solver="exact", **inputs, **renamed)

    return {
        "KPCA": [KernelPCA(most, solver="exact", **kernel) for kernel in kernels],
        "KFDA": [
            KernelFDA(most, n_landmarks=len(X), standardize=False, **kernel) for kernel in kernels
        ],
        "JKPCA": [joint(kernel, kernel) for kernel in kernels],
        "JKPCA2": [joint(*pair) for pair in permutations(kernels, 2)],
    }


def accuracies(model, counts, X, y, X_test, y_test):
    """Readings x counts, from one fit: fewer components are the leading ones of more."""
    model = clone(model).fit(X, y)
    if not isinstance(model, JointKernelPCA):
        known, new = model.transform(X), model.transform(X_test)
        answers = [[y[cdist(new[:, :k], known[:, :k]).argmin(axis=1)] for k in counts]]
    else:
        readings = [replace(model._joint, by_error=by_error) for by_error in (False, True)]
        answers = [
            [model.classes_[joint.leading(k).own_search.best(X_test)] for k in counts]
            for joint in readings
        ]
    return (np.array(answers) == y_test).mean(axis=2)


def compare(problem, counts=COUNTS):
    """Each method's test accuracy by count, and the seconds that its last choice takes to fit."""
    X, y = problem[:2]
    folds = list(StratifiedKFold(2, shuffle=True, random_state=0).split(X, y))
    curves, seconds = {}, {}
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore", UserWarning)  # some of the kernels tried are too narrow
        for method, models in contenders(X, max(counts)).items():
            validated = [
                sum(accuracies(model, counts, X[a], y[a], X[b], y[b]) for a, b in folds)
                for model in models
            ]
            choices = np.argmax(validated, axis=0)[: 1 + (method == "JKPCA2")]
            tested = {at: accuracies(models[at], counts, *problem) for at in np.unique(choices)}
            for reading, chosen in enumerate(choices):
                name = METHODS[-1] if reading else method
                curves[name] = [tested[at][reading, k] for k, at in enumerate(chosen)]
                seconds[name] = min(
                    timed(lambda x=models[chosen[-1]]: x.fit(X, y))[0] for _ in "ab"
                )
    return curves, seconds


def by_training_size(data):
    """For each number of poses, each method's accuracy and seconds with 12 components."""
    return [compare(coil(data, n_poses), counts=(12,)) for n_poses in POSES]


def draw(ax, xs, curves, **labels):
    for name, style in zip(METHODS, ("o-", "s-", "^-", "D-", "x--"), strict=True):
        ax.plot(xs, curves[name], style, label=name, markersize=4)
    ax.set(xticks=xs, **labels)
    ax.spines[["top", "right"]].set_visible(False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--out", type=Path, default=Path(), help="the folder for the picture")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    figure = Figure(figsize=(13, 6.4), dpi=90, layout="constrained")
    *panels, sizes, times, key = figure.subplots(2, 4).ravel()
    for ax, (title, problem) in zip(panels, problems(options.data).items(), strict=True):
        percent = {name: 100 * np.array(curve) for name, curve in compare(problem)[0].items()}
        print(title, *(f"  {name:20} {x.round(1)}" for name, x in percent.items()), sep="\n")
        draw(ax, COUNTS, percent, title=title, xlabel="components", ylabel="accuracy, %")
    results = by_training_size(options.data)
    labels = {"title": "COIL-20, 12 components", "xlabel": "training poses of each object"}
    percent = {name: [100 * curves[name][0] for curves, _ in results] for name in METHODS}
    draw(sizes, POSES, percent, ylabel="accuracy, %", **labels)
    seconds = {name: [taken[name] for _, taken in results] for name in METHODS}
    draw(times, POSES, seconds, ylabel="training time, s", **labels)
    key.legend(*sizes.get_legend_handles_labels(), loc="center", frameon=False)
    key.set_axis_off()
    figure.savefig(options.out / "joint-kernel.png")
    print(f"Drew {options.out / 'joint-kernel.png'}.")


if __name__ == "__main__":
    main()
