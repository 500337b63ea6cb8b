"""The experiments of the three papers, beside the figures that they print."""

from functools import partial
from itertools import product

import numpy as np

from benchmarks import noisy as tasks
from benchmarks import washizawa
from benchmarks.harness import Table, best_times, duration
from benchmarks.washizawa import PAPER_RATE, SETTLED, followed, parabola_streaming, parabola_subkha
from examples import joint_kernel, subspace_map

# Landmarks: the errors that the paper prints for its rival AKPCA, and for SubKHA.
CONCRETE = {
    1027: (76.08, 76.70),
    695: (77.65, 79.14),
    374: (88.88, 74.55),
    131: (117.1, 76.74),
    60: (160.3, 77.43),
    24: (211.2, 80.63),
    7: (212.3, 141.1),
}
NONLINEAR = {
    9992: (2194.7, 2224.7),
    8571: (2213.7, 2226.8),
    5902: (2375.9, 2225.5),
    2918: (2586.0, 2225.2),
    102: (2769.4, 2224.8),
    6: (2894.8, 2626.8),
}
MOST_STREAMING_LANDMARKS = 400
OTHER_RATES = (10**-0.8, 0.1, 10**-1.2, 10**-1.4)


def against_the_paper(title, problem, rows, printed, remark=""):
    optimum = problem.error(problem.batch(center=False).fit(problem.X))
    table = Table(
        title,
        f"""Summed reconstruction error, uncentred, at the paper's settings; the least possible
        is {optimum:.2f}. Our SubKHA is scored as in the paper, with its components as they stand,
        and then as the library reads them, made orthonormal. StreamingKernelPCA takes one pass,
        with at most {MOST_STREAMING_LANDMARKS} landmarks. {remark}""",
        [
            "landmarks",
            "paper: AKPCA",
            "paper: SubKHA",
            "SubKHA",
            "against the paper",
            "orthonormal",
            "StreamingKernelPCA",
        ],
    )
    for n_landmarks, (rival, paper) in printed.items():
        model = problem.subkha(n_landmarks, center=False).partial_fit(rows)
        stream = problem.streaming(min(n_landmarks, MOST_STREAMING_LANDMARKS), center=False)
        raw, others = problem.error_as_it_stands(model), (model, stream.fit(rows[: len(problem.X)]))
        errors = [f"{problem.error(x):.2f}" for x in others]
        table.add(n_landmarks, rival, paper, f"{raw:.2f}", f"{raw / paper - 1:+.1%}", *errors)
    return table


def concrete(data):
    problem, title = washizawa.concrete(data), "Washizawa's Table I: concrete"
    remark = "The paper does not give the order of the rows; here each epoch is shuffled."
    return against_the_paper(title, problem, problem.shuffled(), CONCRETE, remark)


def concrete_in_order(data):
    problem, title = washizawa.concrete(data), "Table I again, in the file's order"
    remark = """The file keeps like mixtures together, and at a constant rate the components lean
    towards the last of them."""
    printed = {count: errors for count, errors in CONCRETE.items() if count < 400}
    return against_the_paper(title, problem, problem.in_order(), printed, remark)


def nonlinear(data, most_landmarks=3000):
    printed = {count: errors for count, errors in NONLINEAR.items() if count <= most_landmarks}
    title = "Washizawa's Table II: the nonlinear series"
    problem = washizawa.nonlinear()[0]
    return against_the_paper(title, problem, problem.X, printed)


def run_times(data):
    table = Table(
        "Run times against KHA",
        """Centred. The error is on the next 10,000 windows for the series, and on the table
        itself for concrete. The paper's times are of C code on a processor of 2010.""",
        ["data", "learner", "paper: error", "error", "paper: time", "time"],
    )
    (series, later), mixes = washizawa.nonlinear(), washizawa.concrete(data)

    def add(problem, name, model, error="", seconds=None):
        title, test = ("series", later) if problem is series else ("concrete", mixes.X)
        (taken,) = best_times(partial(model.fit, problem.X), budget=0.5)
        ours, printed = model.reconstruction_error(test).sum(), duration(seconds) if seconds else ""
        table.add(title, name, error, f"{ours:.1f}", printed, duration(taken))

    add(series, "KHA", series.kha(), 639.6, 96)
    for count, error, seconds in ((20, 641.7, 0.06), (100, 678.2, 0.12)):
        add(series, f"SubKHA, {count} landmarks", series.subkha(count), error, seconds)
        add(series, f"StreamingKernelPCA, {count} landmarks", series.streaming(count))
    add(mixes, "KHA", mixes.kha(), seconds=2.7)
    for count, seconds in ((50, 2.0), (100, 3.7), (300, 7.7)):
        add(mixes, f"SubKHA, {count} landmarks", mixes.subkha(count), seconds=seconds)
    add(mixes, "StreamingKernelPCA, 50 landmarks", mixes.streaming(50))
    return table


def parabola(data):
    floor = washizawa.parabola()[1][SETTLED:].mean()
    ours = followed(parabola_streaming).error.mean() - floor
    table = Table(
        "The rotating parabola",
        f"""100,000 rows, five components, uncentred. Each row's error before it is learned,
        averaged from row {SETTLED:,} on, above that of a batch fit at the row's own angle
        ({floor:.4f}). StreamingKernelPCA, with 50 landmarks and a half-life of 100, is
        **{ours:.4f}** above it; the shares are that over SubKHA's. SubKHA has the paper's 1,000
        landmarks. Its first two lines are the paper's settings, and the others bracket its best
        rate. Most of its error as the paper measures it comes from components that are not
        orthonormal, and goes once the library reads them.""",
        ["rate", "alpha", "SubKHA, the paper's error", "share", "SubKHA, orthonormal", "share"],
    )
    for rate, alpha in [(PAPER_RATE, 1000), *((rate, 2) for rate in (PAPER_RATE, *OTHER_RATES))]:
        run = followed(parabola_subkha, rate, alpha)
        above = [run.paper_error.mean() - floor, run.error.mean() - floor]
        cells = [cell for x in above for cell in (f"{x:.4f}", f"{ours / x:.2f}")]
        table.add(f"{rate:.3f}", alpha, *cells)
    return table


def alpha_contrast(data):
    table = Table(
        "Alpha power, eyes closed over eyes open",
        """Washizawa's MEG experiment, on EEG: the ratio of 8 to 12 Hz power over the O and PO
        channels. `python -m examples.alpha_maps` draws it for every channel. Each record's noise is
        set by its own power.""",
        ["records", "before", "SubKHA, as in the paper", "default"],
    )
    for subject, is_noisy in product(tasks.SUBJECTS, (False, True)):
        names, powers = (
            tasks.eeg(data, subject, "open")[0],
            tasks.alpha_powers(data, subject, is_noisy),
        )
        contrasts = (f"{tasks.alpha_contrast(names, x):.1f}" for x in powers.values())
        table.add(f"{subject}, {'noise at -6 dB' if is_noisy else 'as recorded'}", *contrasts)
    return table


def subspace_maps(data):
    table = Table(
        "The subspace map's two experiments",
        """Three units learn 300 rows and label 3,000 fresh ones, for ten seeds
        (`python -m examples.subspace_map`). The paper's kernels are polynomials, with two
        directions a unit. Targets, for nine seeds: 95% on the lines and 99% on the rings.""",
        ["problem", "map", "median accuracy", "worst", "seeds on target"],
    )
    for problem, target in zip(subspace_map.PROBLEMS, (0.95, 0.99), strict=True):
        runs = [subspace_map.experiment(problem, seed)[0] for seed in range(10)]
        for name in runs[0]:
            scores = np.array([run[name][1] for run in runs])
            summary = f"{np.median(scores):.1%}", f"{scores.min():.1%}", (scores >= target).sum()
            table.add(problem, name, *summary)
    return table


def joint_by_components(data):
    counts = (1, 2, 4, 12)
    table = Table(
        "Joint kernel PCA by components",
        f"""Accuracy in % with {" / ".join(map(str, counts))} components
        (`python -m examples.joint_kernel`). Each method's kernels are chosen among linear,
        polynomial and three RBF widths by two-fold cross-validation on the training rows.""",
        ["data", *joint_kernel.METHODS],
    )
    for name, problem in joint_kernel.problems(data).items():
        curves = joint_kernel.compare(problem, counts)[0].values()
        table.add(name, *(" / ".join(f"{100 * x:.1f}" for x in curve) for curve in curves))
    return table


TABLES = [
    concrete,
    concrete_in_order,
    nonlinear,
    run_times,
    parabola,
    alpha_contrast,
    subspace_maps,
    joint_by_components,
]
