"""Kernel principal components as features in a river pipeline."""

from typing import Any

import numpy as np
from river import base

from kernspace.base import checks
from kernspace.river.dict_learner import DictLearner, Sample, new_learner


class KernelPCATransformer(DictLearner, base.Transformer):
    """Kernel principal components of a stream, as the features `pc1`, `pc2`, ...

    They come from a model that is at most one internal block old, and are 0 before there is one.

    Parameters
    ----------
    n_components : int, default=2
        The number of features to make.
    n_landmarks : int, default=200
        The most landmarks to keep. Memory and the time per row grow with its square.
    half_life : float or None, default=None
        The age, in rows, at which a row counts half. None never forgets.
    kernel : {"rbf", "matern", "linear", "poly", "laplacian", "cosine"} or callable, default="rbf"
        A callable takes two blocks of rows and returns the value of every pair. It must be
        positive semidefinite.
    gamma : float, "scale" or None, default="scale"
        A larger gamma is a narrower kernel. "scale" follows the spread of the data, as in
        `KernelPCA`. None is 1 / columns.
    degree : float, default=3
        The power of the polynomial kernel.
    coef0 : float, default=1
        The constant term of the polynomial kernel.
    center : bool, default=True
        Whether to subtract the mean in feature space.
    standardize : bool, default=True
        Whether to scale the features alike. A scaler in front is then not needed.
    missing : float or None, default=None
        What an absent feature counts as: 0 suits one-hot features. None is its recent median.
    seed : int or None, default=0
        Seeds the choice of landmarks.
    nu : {0.5, 1.5, 2.5}, default=1.5
        The smoothness of the Matern kernel; 0.5 is the roughest.

    Examples
    --------
    >>> model = KernelPCATransformer(n_components=2)
    >>> for at in range(100):
    ...     model.learn_one({"flow": at % 7, "heat": at % 5})
    >>> list(model.transform_one({"heat": 2, "flow": 3}))
    ['pc1', 'pc2']
    """

    def __init__(
        self,
        n_components: int = 2,
        n_landmarks: int = 200,
        half_life: float | None = None,
        kernel: Any = "rbf",
        gamma: float | str | None = "scale",
        degree: float = 3,
        coef0: float = 1,
        center: bool = True,
        standardize: bool = True,
        missing: float | None = None,
        seed: int | None = 0,
        nu: float = 1.5,
    ) -> None:
        self.n_components = checks.whole("n_components", n_components)
        self.n_landmarks = n_landmarks
        self.half_life = half_life
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.nu = nu
        self.center = center
        self.standardize = standardize
        self.seed = seed
        self._names = [f"pc{j + 1}" for j in range(n_components)]
        super().__init__(new_learner(self), missing)

    def learn_one(self, x: Sample) -> None:
        """Learn one sample.

        Parameters
        ----------
        x : dict
            A number for each feature's name. Text or infinity raises, and changes nothing.
        """
        self._learner.check_rows(np.array([self._row(x)], np.float64))
        super().learn_one(x)

    def transform_one(self, x: Sample) -> dict[str, float]:
        """Project one sample on the components, without learning it.

        Parameters
        ----------
        x : dict
            A number for each feature's name.

        Returns
        -------
        dict
            The scores, under the keys `pc1`, `pc2` and so on.
        """
        row, learner = np.array([self._row(x)], np.float64), self._learner
        if learner.solver is None:
            return dict.fromkeys(self._names, 0.0)
        scores = learner.solver.live_subspace.scores(learner.scaler(row))
        return dict(zip(self._names, scores[0].tolist(), strict=True))
