"""How the time of every public method grows, and what the first call costs."""

import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial

import numpy as np

import kernspace
from benchmarks import datasets
from benchmarks.harness import Table, duration, timed

SIZES = (100, 5000, 50_000)
METHODS = {
    "KernelPCA": "transform reconstruction_error inverse_transform denoise score sensitivity",
    "StreamingKernelPCA": "update",
    "SubKHA": "update",
    "GHA": "update",
    "KernelMonitor": "predict contributions update",
    "KernelDenoiser": "transform",
    "KernelSubspaceClassifier": "predict_proba partial_fit",
    "KernelFDA": "predict",
    "KernelRegressor": "predict partial_fit",
    "JointKernelPCA": "predict",
    "SubspaceSOM": "predict",
    "SubspaceSOMClassifier": "predict",
}


def learn_and_read(model, X, y):
    """Rows may wait in a buffer until the model is read."""
    model.partial_fit(X, y).predict(X[:1])


def method_times(name, n_rows):
    X = datasets.curved_sheet(n_rows, 20, np.random.default_rng(0))
    y = np.digitize(X[:, 0], np.quantile(X[:, 0], [1 / 3, 2 / 3]))
    model = getattr(kernspace, name)()
    for method in ("fit", *METHODS[name].split()):
        arguments = (X, y) if method.endswith("fit") else (X,)
        if method == "inverse_transform":
            arguments = (model.transform(X),)
        job = partial(getattr(model, method), *arguments)
        if method == "partial_fit":
            job = partial(learn_and_read, model, X, y)
        first = timed(job)[0]
        yield method, min(first, timed(job)[0]) if first < 4 or n_rows == SIZES[0] else first


def growth(_):
    table = Table(
        "Every method at three sizes",
        """Default settings, on a curved sheet in 20 columns with three classes. The last column is
        the growth in time for ten times the rows. `KHA` holds an n x n matrix by definition, and is
        left out.""",
        ["method", *(f"{n_rows:,} rows" for n_rows in SIZES), "growth"],
    )
    for name in METHODS:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            runs = [dict(method_times(name, n_rows)) for n_rows in SIZES]
        for method in runs[0]:
            times = [run[method] for run in runs]
            table.add(f"`{name}.{method}`", *map(duration, times), f"{times[2] / times[1]:.1f}x")
    return table


def start_up(_):
    table = Table(
        "Start-up",
        """Wall time of a new process that does only this, on 300 rows unless stated. In the first
        run numba's cache is empty, as it is once after installing.""",
        ["work", "first run", "later runs"],
    )
    rows = "import numpy; X = numpy.random.default_rng(0).normal(size=(300, 300))"
    peer = "from sklearn.decomposition import KernelPCA; KernelPCA(2).fit(X[:, :5])"
    ours = f"{rows}; import kernspace; kernspace"
    scripts = {
        "`import kernspace`": "import kernspace",
        "`kernspace --help`": "from kernspace import cli; cli.run(['--help'])",
        "scikit-learn's `KernelPCA().fit`": f"{rows}; {peer}",
        **{
            f"`{name}().fit`": f"{ours}.{name}().fit(X[:, :5])"
            for name in ("KernelPCA", "StreamingKernelPCA", "SubKHA")
        },
        "`KernelPCA().fit`, 45,000 rows": f"{ours}.KernelPCA().fit(X.reshape(-1, 2))",
        "`Tracker(...).update`": f"{ours}.Tracker(X, (99, 99, 40, 40)).update(X)",
    }
    for name, script in scripts.items():
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            command = [sys.executable, "-c", script]
            run = partial(subprocess.run, command, env=environment, check=True, capture_output=True)
            first, *later = (timed(run)[0] for _ in range(3))
        table.add(name, duration(first), duration(min(later)))
    return table


TABLES = [growth, start_up]
