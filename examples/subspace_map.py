"""The two experiments of Kawano, Maeda and Ikoma (ICONIP 2007), with their decision regions.

Three units learn three crossing lines, and three rings: as a linear map with one direction a
unit, and as a kernel map with two. The paper's points are not public, so they are drawn here.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from kernspace import SubspaceSOMClassifier, plot


def crossing_lines(n_rows, rng, noise=0.05):
    """Two nearly level lines, and a steep one that crosses both."""
    labels = np.arange(n_rows) % 3
    middles, angles = np.array([[0, 2], [0, 0], [0, -2]]), np.radians([10, 65, -10])
    along = (
        rng.uniform(-4, 4, (n_rows, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])[labels]
    )
    return middles[labels] + along + rng.normal(0, noise, (n_rows, 2)), labels + 1


def rings(n_rows, rng, noise=0.1):
    """Radii 1, 2 and 3."""
    labels, angles = np.arange(n_rows) % 3 + 1, rng.uniform(0, 2 * np.pi, n_rows)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return labels[:, None] * circle + rng.normal(0, noise, (n_rows, 2)), labels


PROBLEMS = {
    "crossing lines": (crossing_lines, {"degree": 3, "coef0": 1}),
    "three rings": (rings, {"degree": 2, "coef0": 0}),
}


def maps(polynomial, seed=0):
    """The paper's two maps under its own rule, then the batch solver, then the defaults."""
    paper = {"n_components": 2, "kernel": "poly", "gamma": 1, **polynomial}
    online = {"solver": "online", "width": (3, 0.03)}
    settings = {
        "linear, online": {"n_components": 1, "kernel": "linear", **online},
        "paper's kernel, online": {**paper, **online},
        "paper's kernel, batch": paper,
        "defaults": {},
    }
    return {name: SubspaceSOMClassifier(3, random_state=seed, **x) for name, x in settings.items()}


def experiment(problem, seed):
    """Each map, fitted on 300 rows, with its accuracy on 3,000 fresh ones; and the 300 rows."""
    (draw, polynomial), rng = PROBLEMS[problem], np.random.default_rng(seed)
    training, test = draw(300, rng), draw(3000, rng)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No unit stands for")  # the linear map, on rings
        fitted = {name: model.fit(*training) for name, model in maps(polynomial, seed).items()}
    return {name: (model, model.score(*test)) for name, model in fitted.items()}, training


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="not needed: the points are drawn")
    parser.add_argument("--out", type=Path, default=Path(), help="the folder for the picture")
    out = parser.parse_args().out
    out.mkdir(parents=True, exist_ok=True)
    figure = Figure(figsize=(13, 6.4), dpi=90, layout="constrained")
    for problem, axes in zip(PROBLEMS, figure.subplots(2, 4), strict=True):
        results, training = experiment(problem, seed=0)
        for ax, (name, (model, accuracy)) in zip(axes, results.items(), strict=True):
            print(f"{problem}, {name}: {accuracy:.1%}")
            plot.decision_regions(model, *training, ax=ax).set_title(name)
            if ax is not axes[-1]:
                ax.get_legend().remove()
    figure.savefig(out / "subspace-map.png")
    print(f"Drew {out / 'subspace-map.png'}.")


if __name__ == "__main__":
    main()
