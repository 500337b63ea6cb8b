"""Denoising a multichannel signal, window by window."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, Protocol, TypeVar

import numpy as np
from sklearn.base import clone

from kernspace.base import checks
from kernspace.base.estimator import as_rows, framed_like
from kernspace.core import progress
from kernspace.core.arrays import Array, dense, is_lazy, to_host
from kernspace.core.memory import require_room
from kernspace.core.notices import warn
from kernspace.core.splits import even_spans
from kernspace.core.threads import serial_blas
from kernspace.denoising.overlaps import overlap_averaged, with_margin
from kernspace.denoising.parameters import noise_per_column
from kernspace.denoising.segments import SignalFollower, full_windows, refined, shortest_segment
from kernspace.exceptions import NoiseEstimateWarning
from kernspace.hebbian.subkha import SubKHA
from kernspace.rows.disk import spooled
from kernspace.streaming.online import OnlineComponents
from kernspace.streaming.solver import OnlinePlan

T = TypeVar("T")

_MOST_LAGS = 1000
_SEGMENT, _LONGEST_SEGMENT, _HEBBIAN_SEGMENT = 2000, 8000, 250


class SignalSamples(Protocol):
    """Samples of some channels, which may lie on disk. Every `Rows` is one."""

    n_rows: int
    n_columns: int

    def take(self, indices: np.ndarray) -> Array: ...


def fewest_samples(lags: int) -> int:
    return 5 * max(lags, 8)


def denoise_signal(
    samples: Any,
    lags: int = 20,
    *,
    noise: Any = None,
    solver: str | OnlineComponents = "streaming",
    half_life: float | None = None,
    n_landmarks: int | None = None,
    random_state: Any = 0,
) -> Any:
    """Remove white noise from a signal, following it as it changes.

    Windows of all channels stream through a kernel subspace, each is replaced by its pre-image,
    and the overlaps are averaged. Then each stretch is filtered together with those that resemble
    it, which keeps sharp, recurring peaks. Working memory does not grow with the record.

    Parameters
    ----------
    samples : array or data frame of shape (time, channels), or (time,)
        Evenly sampled. It may be memory-mapped, or a Dask collection.
    lags : int, default=20
        The number of consecutive samples in a window.
    noise : float, array of shape (channels,) or None, default=None
        The noise's standard deviation. None follows each channel's white floor, and leaves
        a channel without one as it is.
    solver : {"streaming", "subkha"} or a streaming estimator, default="streaming"
        "streaming" shrinks each component by its share of noise, and tunes itself as
        `KernelDenoiser` does. "subkha" is Washizawa's method with his settings: plain pre-images
        from 10 components of `SubKHA`. A copy of an estimator is used in the same way.
    half_life : float or None, default=None
        The age, in samples, at which a window counts half. None is 2000, or for "subkha" 693.
    n_landmarks : int or None, default=None
        The size of the basis. None is 200, or for "subkha" 30.
    random_state : int, RandomState or None, default=0
        Seeds the choice of landmarks.

    Returns
    -------
    array or data frame of the same shape
        float32 stays float32. A result of over 128 MB is mapped from a temporary file.

    Examples
    --------
    >>> import numpy as np
    >>> wave = np.sin(np.arange(1000) / 5)
    >>> noisy = np.random.default_rng(0).normal(wave, 0.3)
    >>> bool(np.std(denoise_signal(noisy) - wave) < 0.15)
    True
    """
    is_flat = np.ndim(samples) == 1
    table = _as_one_column(samples) if is_flat else samples
    names = getattr(table, "columns", None)
    given: Any = as_rows(table, None if names is None else list(names))
    # Each segment would compute its Dask partition again.
    rows = given.stored() if given.is_lazy else given
    segments = denoised_segments(
        rows,
        lags,
        noise=noise,
        solver=solver,
        half_life=half_life,
        n_landmarks=n_landmarks,
        random_state=random_state,
    )
    is_single = getattr(getattr(rows, "values", None), "dtype", None) == np.float32
    result = spooled(x.astype(np.float32) if is_single else x for x in segments)
    if is_lazy(samples) and names is not None:
        frame = given.framed(result)
        return frame[names[0]] if is_flat else frame
    if not is_flat:
        return framed_like(samples, result, names)
    if hasattr(samples, "to_frame"):
        frame = samples.to_frame()
        return framed_like(frame, result, frame.columns)[frame.columns[0]]
    return result[:, 0]


def _as_one_column(samples: Any) -> Any:
    if not is_lazy(samples):
        return np.asarray(to_host(samples))[:, None]
    return samples.to_frame() if hasattr(samples, "to_frame") else samples[:, None]


def denoised_segments(
    rows: SignalSamples,
    lags: int = 20,
    *,
    noise: Any = None,
    solver: str | OnlineComponents = "streaming",
    half_life: float | None = None,
    n_landmarks: int | None = None,
    random_state: Any = 0,
) -> Iterator[np.ndarray]:
    """`denoise_signal`, a stretch at a time."""
    lags, half_life = _checked_lags(lags, rows), checks.half_life(half_life)
    count = None if n_landmarks is None else checks.whole("n_landmarks", n_landmarks)
    given, seed = noise_per_column(noise, rows.n_columns, "channel"), checks.seed(random_state)
    if not isinstance(solver, OnlineComponents):
        checks.one_of("solver, if not a streaming estimator,", solver, ["streaming", "subkha"])
    if solver != "streaming":
        if noise is not None:
            raise ValueError('noise applies only to solver="streaming": this one has a fixed rank.')
        model = _published_subkha(count, half_life, seed) if solver == "subkha" else clone(solver)
        yield from _segments(rows, _HEBBIAN_SEGMENT, lags - 1, _projecting(model, lags))
        return

    plan = OnlinePlan(None, count or 200, half_life or _SEGMENT, False, seed)
    require_room(plan.n_landmarks, 10, "landmarks", "Use fewer.")
    follower = SignalFollower(lags, given, plan)
    length = int(max(min(half_life or _SEGMENT, _LONGEST_SEGMENT), 2 * shortest_segment(lags)))
    stretches = chain.from_iterable(_segments(rows, length, length, follower))
    yield from refined(stretches, lags, 7 * length // 2)
    if follower.n_without_signal:
        warn(
            f"In {follower.n_without_signal:,} of {rows.n_rows:,} samples nothing stands out from "
            "white noise, so they are left as they are. Give `noise` if you know it.",
            NoiseEstimateWarning,
        )


def _segments(
    rows: SignalSamples, length: int, margin: int, clean: Callable[[np.ndarray, slice], T]
) -> Iterator[T]:
    with progress.task("Denoising", rows.n_rows) as advance:
        for span in even_spans(rows.n_rows, length):
            outer, own = with_margin(span, margin)
            samples = dense(rows.take(np.arange(*outer.indices(rows.n_rows))))
            with serial_blas, progress.listening(None):
                cleaned = clean(samples, own)
            yield cleaned
            advance(span.stop - span.start)


def _published_subkha(n_landmarks: int | None, half_life: float | None, seed: int) -> SubKHA:
    count = n_landmarks or 30
    return SubKHA(
        min(10, count),
        n_landmarks=count,
        learning_rate=0.8,
        forgetting=0.999 if half_life is None else 0.5 ** (1 / half_life),
        alpha=0.5,
        standardize=True,
        random_state=seed,
    )


def _projecting(model: OnlineComponents, lags: int) -> Callable[[np.ndarray, slice], np.ndarray]:
    """Learn a segment's windows, then take the pre-images of all that cover it."""

    def clean(samples: np.ndarray, own: slice) -> np.ndarray:
        windows = np.ascontiguousarray(full_windows(samples, lags))
        if len(windows[own]):
            model.partial_fit(windows[own])
        return overlap_averaged(model.denoise(windows), lags)[own]

    return clean


def _checked_lags(lags: Any, rows: SignalSamples) -> int:
    lags = checks.whole("lags", lags)
    if lags > _MOST_LAGS:
        raise ValueError(f"lags must be at most {_MOST_LAGS}, not {lags}: resample the signal.")
    if rows.n_rows < (needed := fewest_samples(lags)):
        turned = " Time must run down the rows." * (rows.n_columns > rows.n_rows)
        raise ValueError(
            f"With lags={lags}, a signal needs at least {needed} samples to learn from; "
            f"got {rows.n_rows}.{turned}"
        )
    return lags
