"""Kernel PCA of a stream."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from kernspace.base import checks
from kernspace.batch.estimator import KernelPCA
from kernspace.core.arrays import Array
from kernspace.core.memory import require_room
from kernspace.core.threads import serial_blas
from kernspace.streaming.buffer import Stream
from kernspace.streaming.online import OnlineComponents
from kernspace.streaming.schema import STREAMING_KERNEL_PCA
from kernspace.streaming.settling import SettlingLearner
from kernspace.streaming.solver import OnlinePlan

_INHERITED = ("kernel", "gamma", "degree", "coef0", "nu", "center", "standardize", "missing")


class StreamingKernelPCA(OnlineComponents):
    """Kernel PCA of an endless, drifting stream, in fixed memory and with no learning rate.

    The same rows give the same model however they are batched, and reading the model never
    changes what it learns. While a stream runs, `set_params` may change `half_life`; after a
    change to any other parameter, only `fit` is accepted, which starts afresh.

    Parameters
    ----------
    n_components : int, float or None, default=2
        A count, a fraction of the variance in feature space, or None for all there are.
        With the last two, the number of columns follows the stream.
    n_landmarks : int, default=200
        The most landmarks to keep. Memory and the time per row grow with its square.
    half_life : float or None, default=None
        The age, in rows, at which a row counts half. None never forgets.
    kernel : {"rbf", "matern", "linear", "poly", "laplacian", "cosine"} or callable, default="rbf"
        A callable takes two blocks of rows and returns the value of every pair. It must be
        positive semidefinite.
    gamma : float, "scale" or None, default="scale"
        As for `KernelPCA`. "scale" and `standardize` are estimated from the first few hundred
        rows that vary, and again only if the stream becomes ten times wider or narrower.
    degree : float, default=3
        The power of the polynomial kernel.
    coef0 : float, default=1
        The constant term of the polynomial kernel.
    nu : {0.5, 1.5, 2.5}, default=1.5
        The smoothness of the Matern kernel; 0.5 is the roughest.
    center : bool, default=True
        Whether to subtract the mean in feature space.
    standardize : bool, default=False
        Whether to give each column mean 0 and variance 1 first. The model keeps the scaling.
    missing : {"error", "fill"}, default="error"
        Whether a missing cell is refused, or takes its column's last reading.
    random_state : int, generator or None, default=0
        Seeds the choice of landmarks.

    Attributes
    ----------
    n_components_ : int
        The number of output columns.
    explained_variance_ : ndarray of shape (n_components,)
        The variance of each component's scores.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each component's share of the total variance in feature space.
    eigenvalues_ : ndarray of shape (n_components,)
        The eigenvalues of the centred Gram matrix, as in scikit-learn.
    landmarks_ : ndarray of shape (n_landmarks, n_features)
        The points in terms of which the components are written, in the units of X.
    gamma_ : float or None
        The gamma in use, or None for a kernel without one.
    n_samples_seen_ : int
        The number of rows learned.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of the input columns, if they had names.

    Examples
    --------
    >>> import numpy as np
    >>> model = StreamingKernelPCA(n_components=2, half_life=1000)
    >>> for batch in np.random.default_rng(0).normal(size=(50, 100, 3)):
    ...     scores, error = model.update(batch)
    >>> model.n_samples_seen_
    5000
    """

    _schema = STREAMING_KERNEL_PCA

    def __init__(
        self,
        n_components: int | float | None = 2,
        *,
        n_landmarks: int = 200,
        half_life: float | None = None,
        kernel: str | Callable[[Array, Array], Array] = "rbf",
        gamma: float | str | None = "scale",
        degree: float = 3,
        coef0: float = 1,
        nu: float = 1.5,
        center: bool = True,
        standardize: bool = False,
        missing: str = "error",
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.n_landmarks = n_landmarks
        self.half_life = half_life
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.nu = nu
        self.center = center
        self.standardize = standardize
        self.missing = missing
        self.random_state = random_state

    @classmethod
    def from_batch(
        cls, model: KernelPCA, *, n_landmarks: int | None = None, half_life: float | None = None
    ) -> Self:
        """Start a stream from a fitted `KernelPCA`, with its kernel, scaling and signs.

        Parameters
        ----------
        model : KernelPCA
            The fitted model. It is not changed.
        n_landmarks : int or None, default=None
            The most landmarks to keep. None is 200, or the batch model's basis if that is larger.
        half_life : float or None, default=None
            The age, in rows, at which a row counts half. None never forgets.

        Returns
        -------
        StreamingKernelPCA
            A model that has learned the batch model's rows.
        """
        if not isinstance(model, KernelPCA):
            raise TypeError(f"from_batch takes a fitted KernelPCA, not a {type(model).__name__}.")
        batch, summary = model._fitted, model._batch.summary
        if n_landmarks is None:
            n_landmarks = max(200, batch.n_landmarks if summary else 0)
        stream = cls(
            model.n_components,
            n_landmarks=n_landmarks,
            half_life=half_life,
            random_state=model.random_state,
            **{name: getattr(model, name) for name in _INHERITED},
        )
        learner = stream._new_learner()
        with serial_blas:
            solver = learner.plan.continue_batch(model._batch)
        stream._adopt_params()
        stream._match_columns(model.n_features_in_, model._names, reset=True)
        stream._encoder = model._encoder
        stream._stream = Stream(
            replace(learner, scaler=model._scaler, solver=solver, n_seen=model.n_samples_seen_)
        )
        return stream

    def _new_learner(self) -> SettlingLearner:
        recipe = checks.kernel_recipe(self)
        plan = OnlinePlan(
            checks.component_count(self.n_components),
            checks.whole("n_landmarks", self.n_landmarks),
            checks.half_life(self.half_life),
            recipe.center,
            checks.seed(self.random_state),
        )
        require_room(plan.n_landmarks, 10, "landmarks", "Use fewer.")
        return SettlingLearner(recipe, plan)
