"""Sample models of each released format. Running this file adds the current format."""

import warnings
from pathlib import Path

import numpy as np

import kernspace
from kernspace.io.model_file import FORMAT_VERSION

RELEASED = Path(__file__).parent / "released"


def answers(model, inputs):
    """What a model says of the inputs, before and after it has learned from them."""
    X, y = inputs["X"], inputs["y"]
    if isinstance(model, kernspace.Tracker):
        return np.ravel(model.update(np.roll(inputs["frame"], 2, axis=1)).box)
    read = getattr(model, "transform", None) or model.decision_function
    before = read(X[:10])
    if hasattr(model, "partial_fit"):
        model.partial_fit(X[:5], y[:5])
    elif hasattr(model, "update"):
        model.update(X[:5])
    return np.concatenate([before.ravel(), read(X[:10]).ravel()])


def fitted_models(X, y, frame):
    yield "Tracker", kernspace.Tracker(frame, (14, 14, 12, 12))
    yield "KernelPCA-exact", kernspace.KernelPCA(kernel="poly").fit(X[:30])
    small = {"n_landmarks": 8, "half_life": 500, "standardize": True}
    for name in kernspace.__all__:
        if hasattr(kind := getattr(kernspace, name), "fit"):
            model = kind(**{key: small[key] for key in small.keys() & kind().get_params()})
            yield name, model.fit(X, y)
    stream = kernspace.KernelSubspaceClassifier(**small)
    yield (
        "KernelSubspaceClassifier-stream",
        stream.partial_fit(X[:150], y[:150]).partial_fit(X[150:], y[150:]),
    )


def write_samples(folder):
    rng = np.random.default_rng(0)
    y = np.arange(400) % 3
    X = (rng.normal(size=(400, 3)) + 3 * np.eye(3)[y]) * [3, 2, 1]
    inputs = {"X": X, "y": y, "frame": rng.integers(256, size=(40, 40), dtype=np.uint8)}
    folder.mkdir(parents=True)  # the samples of a released format are never written again
    expected = {}
    for name, model in fitted_models(**inputs):
        model.save(folder / f"{name}.ks")
        expected[name] = answers(model, inputs)
    np.savez(folder / "expected.npz", **inputs, **expected)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        write_samples(RELEASED / str(FORMAT_VERSION))
