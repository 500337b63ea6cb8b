"""Sample models of each released format, and what they answered when they were saved.

Running this file writes the samples of the installed release into a new folder.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import kernspace

RELEASED = Path(__file__).parent / "released"
NAMES = ["flow", "µ", "level (m)"]
LABELS = np.array(["idle", "run", "stop"], dtype=object)
N_FITTED, N_ASKED = 400, 10
READINGS = ["transform", "decision_function", "predict_proba", "reconstruction_error", "denoise"]


def quadratic(A, B):
    return (A @ B.T / 50 + 1) ** 2


def load(path):
    return kernspace.load(path, kernel=quadratic, output_kernel=quadratic)


def new_inputs():
    rng = np.random.default_rng(1)
    y = np.arange(1600) % 3
    X = (rng.normal(size=(len(y), 3)) + 3 * np.eye(3)[y]) * [3, 2, 1]
    frame = np.kron(rng.integers(256, size=(16, 16)), np.ones((3, 3))).astype(np.uint8)
    return {"X": X.round(3), "y": y, "frame": frame}


def as_fitted(name, X, y):
    """The rows and labels in the form that the sample of this name takes."""
    if "Regressor" in name:
        return as_fitted(name.replace("Regressor", ""), X, y)[0], np.sin(X[:, 0] / 3) + y
    if "mixed" in name:
        table = pd.DataFrame(X, columns=NAMES).assign(mode=LABELS[(X[:, 0] > 3) + 1 * (y > 1)])
        table.iloc[3::11, 1] = table.iloc[5::13, 3] = None
        return table, LABELS[y]
    if "named" in name:
        return pd.DataFrame(X, columns=NAMES), LABELS[y]
    if "sparse" in name:
        wide = np.zeros((len(X), 300))
        wide[np.arange(len(X))[:, None], 100 * y[:, None] + np.arange(3)] = X
        return sparse.csr_array(wide), y
    return X, y


def answers(name, model, inputs):
    """What a model says of the first rows."""
    if isinstance(model, kernspace.Tracker):
        return np.array([*model.box, model.n_samples_seen_])
    X, _ = as_fitted(name, inputs["X"][:N_ASKED], inputs["y"][:N_ASKED])
    if "precomputed" in name:
        return model.transform(quadratic(X, inputs["X"][:40])).ravel()
    methods = ["transform", "predict"] if "vectors" in name else READINGS
    if "scores" in name:
        methods = ["transform", "reconstruction_error"]
    elif "diffusion" in name:
        methods = ["transform", "denoise"]
    elif "Regressor" in name:
        methods = ["predict", "predict_interval"]
    readings = [getattr(model, x)(X) for x in methods if hasattr(model, x)]
    numbers = [x.select_dtypes("number") if isinstance(x, pd.DataFrame) else x for x in readings]
    return np.concatenate([np.ravel(x) for x in numbers])


def answers_after_learning(name, model, inputs):
    """What it says as it goes on with rows or frames that it has not seen; none if it cannot."""
    if isinstance(model, kernspace.Tracker):
        sightings = [model.update(np.roll(inputs["frame"], x, axis=1)) for x in (2, 3, 4, 3, 2)]
        return np.ravel([[*x.box, x.lost] for x in sightings])
    X, y = as_fitted(name, inputs["X"][N_FITTED:], inputs["y"][N_FITTED:])
    if isinstance(model, kernspace.KernelMonitor):
        return model.update(X).ratio[::20]
    if name.startswith("KernelPCA") and not name.endswith(("sigmoid", "precomputed", "diffusion")):
        model = kernspace.StreamingKernelPCA.from_batch(model)
    if not hasattr(model, "partial_fit"):
        return np.empty(0)
    return answers(name, model.partial_fit(X, y), inputs)


def fitted_models(X, y, frame):
    X, y = X[:N_FITTED], y[:N_FITTED]

    def fitted(name, n_rows=60, **parameters):
        model = getattr(kernspace, name.partition("-")[0])(**parameters)
        return name, model.fit(*as_fitted(name, X[:n_rows], y[:n_rows]))

    for name in kernspace.__all__:
        if hasattr(getattr(kernspace, name), "fit"):
            yield fitted(name, n_rows=200 if name == "KernelMonitor" else 60)
            few = {"n_landmarks": 8} if name not in ("KHA", "GHA") else {}
            yield fitted(f"{name}-named", standardize=True, **few)
    for kernel in [
        "rbf",
        "linear",
        "poly",
        "cosine",
        "sigmoid",
        "matern",
        "diffusion",
        quadratic,
    ]:
        label = kernel if isinstance(kernel, str) else "callable"
        yield fitted(f"KernelPCA-{label}", N_FITTED, kernel=kernel, n_landmarks=12)
    # Its pre-images lie on cusps, where they differ between processors.
    yield fitted("KernelPCA-laplacian-scores", N_FITTED, kernel="laplacian", n_landmarks=12)
    yield (
        "KernelPCA-precomputed",
        (kernspace.KernelPCA(kernel="precomputed").fit(quadratic(X[:40], X[:40]))),
    )
    yield "KernelPCA-weighted", kernspace.KernelPCA(0.6).fit(X[:40], sample_weight=1 + y[:40])
    yield fitted("KernelPCA-given-landmarks", landmarks=X[:9], center=False)
    name, model = fitted("KernelPCA-named-output")
    yield name, model.set_output(transform="pandas")
    for name in ["KernelPCA", "KernelFDA", "KernelSubspaceClassifier"]:
        yield fitted(f"{name}-sparse", n_landmarks=8)
    for name in ["KernelPCA", "StreamingKernelPCA", "SubspaceSOM"]:
        yield fitted(f"{name}-mixed", missing="fill", n_landmarks=8)
    for name in ["KernelFDA", "KernelRegressor", "KernelDenoiser", "KernelMonitor"]:
        yield fitted(f"{name}-mixed", n_rows=150, n_landmarks=8)
    yield "KernelPCA-long", kernspace.KernelPCA().fit(np.tile(X, (30, 1)))
    yield fitted("KernelFDA-weighted", class_weight={0: 3}, n_landmarks=8)
    yield fitted("KernelDenoiser-gaps-only", noise=0)
    yield fitted("JointKernelPCA-constant", output_kernel="constant", rule="error")
    yield fitted("JointKernelPCA-callable", n_components=4, output_kernel=quadratic)
    yield "JointKernelPCA-vectors", kernspace.JointKernelPCA(4).fit(X[:40], np.sin(X[:40, :2]))
    yield fitted("KernelDenoiser-given-noise", noise=np.array([0.3, 0.2, 0.1]), n_landmarks=8)
    yield fitted("SubspaceSOM-grid", n_units=(2, 2), solver="online", n_epochs=3, n_landmarks=8)
    yield from streams(X, y)
    yield from monitors(X)
    yield from trackers(frame)


def streams(X, y):
    small = {"n_landmarks": 10, "standardize": True}
    stream = kernspace.StreamingKernelPCA
    yield "StreamingKernelPCA-one-row", stream(**small).partial_fit(X[:1])
    yield "StreamingKernelPCA-unsettled", stream(**small).partial_fit(X[:90])
    yield "StreamingKernelPCA-callable", stream(kernel=quadratic, n_landmarks=6).fit(X)
    yield "StreamingKernelPCA-new-half-life", stream(**small).fit(X).set_params(half_life=99)
    yield (
        "StreamingKernelPCA-from-batch",
        (stream.from_batch(kernspace.KernelPCA(**small).fit(X), n_landmarks=10)),
    )
    rule = {"learning_rate": 0.05, "tau": 500, "forgetting": 0.99, "n_epochs": 2}
    yield "SubKHA-published-rule", kernspace.SubKHA(**small, **rule, threshold=0.2).fit(X)
    yield "GHA-published-rule", kernspace.GHA(standardize=True, **rule).fit(X)
    regressor = kernspace.KernelRegressor(half_life=200, n_landmarks=10)
    for rows in np.split(np.arange(len(X)), 4):
        regressor.partial_fit(*as_fitted("KernelRegressor", X[rows], y[rows]))
    yield "KernelRegressor-stream", regressor
    classifier = kernspace.KernelSubspaceClassifier
    yield "KernelSubspaceClassifier-unsettled", classifier(**small).partial_fit(X[:45], y[:45])
    long = classifier(half_life=300, **small).fit(np.tile(X, (3, 1)), np.tile(y, 3))
    yield "KernelSubspaceClassifier-settled", long
    after_batch = classifier(**small).fit(X[y < 2], y[y < 2])
    yield "KernelSubspaceClassifier-new-class", after_batch.partial_fit(X[:20], y[:20])


def monitors(X):
    monitor = kernspace.KernelMonitor(0.02, lags=1, smoothing=0.5, half_life=300, n_landmarks=12)
    monitor.fit(X[:250]).accept(X[250:] + np.array([40, 0, 0]))
    monitor.update_and_explain(X[:170])
    yield "KernelMonitor-mid-run", monitor


def trackers(frame):
    for name, last in [("learned", np.roll(frame, 2, axis=1)), ("lost", 0 * frame)]:
        tracker = kernspace.Tracker(frame, (18, 18, 10, 10))
        for shift in (1, 2, 3, 4, 3, 2):
            tracker.update(np.roll(frame, shift, axis=1))
        assert tracker.update(last).lost == (name == "lost")
        yield f"Tracker-{name}", tracker


def write_samples(folder):
    folder.mkdir(parents=True)  # released samples are never written again
    inputs, expected = new_inputs(), {}
    for name, model in fitted_models(**inputs):
        model.save(folder / f"{name}.ks")
        expected[name] = answers(name, model, inputs)
        expected[f"{name} after learning"] = answers_after_learning(name, model, inputs)
    np.savez_compressed(folder / "expected.npz", **inputs, **expected)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        write_samples(Path(sys.argv[1]))
