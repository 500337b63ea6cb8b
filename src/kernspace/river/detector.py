"""An anomaly detector for river."""

from dataclasses import replace

import numpy as np
from river import base

from kernspace.base import checks
from kernspace.river.dict_learner import DictLearner, Sample, new_learner
from kernspace.streaming.novelty import Novelty
from kernspace.streaming.widening import OnlineLearner

_GAMMA_FACTOR = 0.3  # a wide kernel still tells far rows from very far ones
_OUTLIER_ABOVE = 3.0  # times the average novelty
_OUTLIERS_PER_LEARNED = 10
_SHORTEST_BLOCK = 32


class KernelPCADetector(DictLearner, base.AnomalyDetector):
    """An anomaly detector on the kernel principal components of a stream.

    The score lies between 0 and 1, and high is anomalous: an average sample gets about 0.5, and
    one with three times its squared distance 0.75. Only one in ten of the samples above 0.75 is
    learned, so a fault is slow to become normal, though a lasting change does.

    Parameters
    ----------
    n_components : int, default=16
        The number of components that describe normal samples.
    n_landmarks : int, default=32
        The most landmarks to keep. Memory and the time per row grow with its square.
    half_life : float or None, default=None
        The age, in rows, at which a row counts half. None never forgets.
    gamma : float, "scale" or None, default="scale"
        Of the RBF kernel. "scale" is 0.3 times what `StreamingKernelPCA` takes.
    warm_up : int, default=250
        The score is 0 until this many samples have been learned.
    standardize : bool, default=True
        Whether to scale the features alike. A scaler in front is then not needed.
    missing : float or None, default=None
        What an absent feature counts as: 0 suits one-hot features. None is its recent median.
    seed : int or None, default=0
        Seeds the choice of landmarks.

    Examples
    --------
    >>> detector = KernelPCADetector()
    >>> for at in range(500):
    ...     detector.learn_one({"flow": at % 7, "heat": 2 * (at % 7)})
    >>> [detector.score_one({"flow": 5, "heat": heat}) > 0.75 for heat in (10, 0)]
    [False, True]
    """

    def __init__(
        self,
        n_components: int = 16,
        n_landmarks: int = 32,
        half_life: float | None = None,
        gamma: float | str | None = "scale",
        warm_up: int = 250,
        standardize: bool = True,
        missing: float | None = None,
        seed: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.n_landmarks = n_landmarks
        self.half_life = half_life
        self.gamma = gamma
        self.warm_up = checks.whole("warm_up", warm_up)
        self.standardize = standardize
        self.seed = seed
        self._novelty: Novelty | None = None
        learner = new_learner(self)
        recipe = replace(learner.recipe, gamma_factor=_GAMMA_FACTOR)
        super().__init__(replace(learner, recipe=recipe), missing, first_block=warm_up)

    def score_one(self, x: Sample) -> float:
        """Say how anomalous one sample is, without learning it.

        Parameters
        ----------
        x : dict
            A number for each feature's name.

        Returns
        -------
        float
            From 0 to 1; high is anomalous.
        """
        row = self._row(x)
        novelty = max(self._novelty.of_row(row), 0.0) if self._novelty else 0.0
        return novelty / (1 + novelty)

    def _rows_to_learn(self, block: np.ndarray) -> np.ndarray:
        if self._novelty is None:
            return block
        outlying = self._novelty.of_rows(block) > _OUTLIER_ABOVE
        return block[~outlying | ((np.cumsum(outlying) - 1) % _OUTLIERS_PER_LEARNED == 0)]

    def _learn_block(self, block: np.ndarray) -> None:
        super()._learn_block(block)
        self._block_rows = max(self._block_rows, _SHORTEST_BLOCK)

    def _set_learner(self, learner: OnlineLearner) -> None:
        super()._set_learner(learner)
        if learner.solver:
            self._novelty = Novelty(learner.solver.live_subspace, learner.scaler)
