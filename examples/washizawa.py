"""Reproduce Washizawa (2012): its tables beside ours, and its figures 2 to 5."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks import washizawa
from benchmarks.suites import papers as suite
from benchmarks.washizawa import PAPER_RATE, SETTLED, followed, parabola_streaming, parabola_subkha
from kernspace import plot
from kernspace.core.kernels import RBF
from kernspace.hebbian.kha_solver import KHASolver
from kernspace.hebbian.online import hebbian_rule

N_POINTS = 20
FOLLOWERS = {
    "SubKHA, alpha 1000": (parabola_subkha, PAPER_RATE, 1000),
    "SubKHA, alpha 2": (parabola_subkha, PAPER_RATE, 2),
    "StreamingKernelPCA": (parabola_streaming,),
}


def kha_errors(problem, stages):
    """KHA has no `partial_fit`, so its solver is stepped by hand."""
    solver = KHASolver(RBF(problem.gamma), problem.X, hebbian_rule(problem.kha()))
    neurons = solver.untrained(problem.rank, np.random.default_rng(0))
    for stage in stages:
        neurons = solver.train(neurons, [stage])
        found = solver.subspace(neurons, problem.rank)
        yield len(problem.X) * (found.total_variance - found.variances.sum())


def draw_convergence(ax, title, problem, budgets):
    """The error on the whole table, as the rows go by."""
    order = np.tile(np.arange(len(problem.X)), problem.n_epochs)
    ends = np.geomspace(len(order) / 200, len(order), N_POINTS).round().astype(int)
    stages = np.split(order, ends[:-1])
    ax.plot(ends, list(kha_errors(problem, stages)), label="KHA")
    models = {f"SubKHA, {count} landmarks": problem.subkha(count) for count in budgets}
    models[f"StreamingKernelPCA, {budgets[0]} landmarks"] = problem.streaming(budgets[0])
    for name, model in models.items():
        errors = [problem.error(model.partial_fit(problem.X[stage])) for stage in stages]
        ax.plot(ends, errors, label=name)
    least = problem.error(problem.batch().fit(problem.X))
    ax.axhline(least, color="black", lw=0.8, ls=":", label="batch")
    ax.set(title=title, xlabel="rows learned", ylabel="summed error", xscale="log")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)


def convergence(data):
    figure = Figure((11, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    draw_convergence(left, "Concrete", washizawa.concrete(data), (50, 100, 300))
    draw_convergence(right, "The nonlinear series", washizawa.nonlinear()[0], (20, 100))
    return figure


def error_over_time():
    figure = Figure((10, 7), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True)
    floor = washizawa.parabola()[1][SETTLED:]

    def draw(ax, name, error, window):
        plot.error_over_time(np.pad(error, (SETTLED, 0), constant_values=np.nan), window, name, ax)
        ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))

    for name, learner in FOLLOWERS.items():
        draw(top, name, followed(*learner).paper_error, 500)
        draw(bottom, name, followed(*learner).error - floor, 2000)
    draw(top, "batch, at each row's angle", floor, 500)
    top.set(title="The rotating parabola: the error as the paper measures it", xlabel="")
    bottom.set(title="With orthonormal components, above the batch fit", ylim=(0, None))
    return figure


def contours():
    figure = Figure((12, 9), layout="constrained")
    for row, (name, learner) in zip(
        figure.subplots(3, 4, sharex=True, sharey=True), FOLLOWERS.items(), strict=True
    ):
        for ax, (model, rows) in zip(row, followed(*learner).snapshots, strict=True):
            plot.contours(model, rows, component=1, limits=[(-8, 8), (-8, 8)], ax=ax)
            ax.set(title=f"row {model.n_samples_seen_:,}", xlabel="", ylabel="")
        row[0].set_ylabel(name)
    figure.suptitle("The second component through the last turn; crosses are landmarks")
    return figure


def main():
    parser = argparse.ArgumentParser(prog="python -m examples.washizawa", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the results")
    parser.add_argument(
        "--most-landmarks",
        type=int,
        default=max(suite.NONLINEAR),
        metavar="M",
        help="leave out the columns of Table II above this; the largest needs 3 GB",
    )
    options = parser.parse_args()
    if not (options.data / "concrete").is_dir():
        parser.error(f"{options.data} has no folder concrete; see docs/benchmarks.md")
    data, out = options.data, options.out
    out.mkdir(parents=True, exist_ok=True)

    tables = [suite.concrete(data), suite.concrete_in_order(data)]
    tables += [suite.nonlinear(data, options.most_landmarks)]
    tables += [suite.run_times(data), suite.parabola(data)]
    (out / "washizawa.md").write_text("\n".join(x.markdown() for x in tables), encoding="utf-8")
    convergence(data).savefig(out / "convergence.png", dpi=110)
    error_over_time().savefig(out / "parabola-error.png", dpi=110)
    contours().savefig(out / "parabola-contours.png", dpi=90)
    print(f"\nWrote washizawa.md and three pictures in {out}.")


if __name__ == "__main__":
    main()
