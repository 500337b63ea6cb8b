"""What every principal-component estimator offers once it has a subspace."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kernspace.base import checks
from kernspace.base.estimator import Estimator, as_rows, framed_like
from kernspace.base.transformer import FeatureExtractor
from kernspace.core.arrays import Array, dense, namespace, squared_norms, to_device_of, to_host
from kernspace.core.kernels import Kernel
from kernspace.core.notices import warn
from kernspace.core.preimage import PreImages, pre_images
from kernspace.core.scaling import Scaler
from kernspace.core.subspace import Subspace
from kernspace.core.user_kernels import Precomputed
from kernspace.rows.blocks import Rows
from kernspace.rows.encoding import MissingCells
from kernspace.rows.projection import map_subspace


class PrincipalComponents(FeatureExtractor, Estimator):
    """Subclasses supply `_scaler`, `_subspace`, `_weight` and `n_samples_seen_`."""

    _scaler: Scaler
    _subspace: Subspace
    _weight: float

    def transform(self, X: Any) -> Array:
        """Project rows on the components.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows with the columns that the model was fitted on.

        Returns
        -------
        array of shape (n_samples, n_components)
            The scores of each row. Dask input gives a lazy result.
        """
        rows = self._scaled_rows(X)
        scores = map_subspace(rows, self._subspace, Subspace.scores)
        return framed_like(X, scores, self.get_feature_names_out()) if rows.is_lazy else scores

    def reconstruction_error(self, X: Any) -> Array:
        """Measure how much of each row the components leave unexplained.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows with the columns that the model was fitted on.

        Returns
        -------
        array of shape (n_samples,)
            Each row's squared distance from the subspace, in feature space.
        """
        return map_subspace(self._input_rows(X), self._subspace, Subspace.errors)

    def inverse_transform(self, X: Any) -> Any:
        """Find the rows whose images in feature space lie nearest to these scores.

        Parameters
        ----------
        X : table of shape (n_samples, n_components)
            Scores, as `transform` returns them.

        Returns
        -------
        table of shape (n_samples, n_features)
            The pre-images, in the units of the training data.
        """
        self._require_input_space()
        scores = as_rows(X).threaded(self.__dict__.get("n_jobs"))
        if scores.n_columns != self.n_components_:
            raise ValueError(
                f"X has {scores.n_columns} columns of scores, "
                f"but the model has {self.n_components_} components."
            )
        rows = self._pre_images(scores, lambda subspace, x: pre_images(subspace, dense(x)))
        return self._as_input(X, rows)

    def denoise(self, X: Any) -> Any:
        """Move each row to the pre-image of its projection on the subspace.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows with the columns that the model was fitted on.

        Returns
        -------
        table of shape (n_samples, n_features)
            The cleaned rows, in the units of X. A data frame keeps its index and names.
        """
        rows = self._pre_images(
            self._input_rows(X), lambda subspace, x: pre_images(subspace, subspace.scores(x), x)
        )
        return self._as_input(X, rows)

    def score(self, X: Any, y: Any = None) -> float:
        """Measure how well rows are restored from their scores; higher is better.

        It favours wide kernels, which keep the most of each row. To choose a width that shows
        clusters or curves, use `plot.widths`.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows with the columns that the model was fitted on.
        y : None
            Ignored; scikit-learn's pipelines pass it.

        Returns
        -------
        float
            Minus the mean squared error of `inverse_transform(transform(X))`, in the units of X.
        """
        rows, fitted, scaler = self._input_rows(X), self._subspace, self._scaler

        def squared_error(block: Array, _: object) -> float:
            subspace = to_device_of(fitted, block)
            back = pre_images(subspace, subspace.scores(block)).rows
            gap = scaler.undo(back) - scaler.undo(dense(block))
            return float(namespace(gap).sum(squared_norms(gap)))

        total = rows.reduce(squared_error, width=fitted.n_landmarks, label="Scoring")
        return -total / (rows.n_rows * rows.n_columns)

    def sensitivity(self, X: Any) -> np.ndarray:
        """Measure how much each column drives each component.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows over which to average.

        Returns
        -------
        ndarray of shape (n_components, n_features)
            The root mean square of d score / d column, per standard deviation if the model
            standardises. For the linear kernel it is the size of PCA's loadings.
        """
        rows, subspace = self._input_rows(X), self._subspace
        total = rows.reduce(
            lambda block, _: to_device_of(subspace, block).squared_gradients(block),
            width=subspace.n_landmarks,
            label="Differentiating",
        )
        return np.sqrt(self._by_input_column(to_host(total)) / rows.n_rows)

    @property
    def explained_variance_(self) -> np.ndarray:
        """The variance of each component's scores, divided by n."""
        return self._fitted.variances.copy()

    @property
    def explained_variance_ratio_(self) -> np.ndarray:
        """Each component's share of the total variance in feature space."""
        return self._fitted.variance_shares

    @property
    def eigenvalues_(self) -> np.ndarray:
        """The eigenvalues of the centred Gram matrix, as in scikit-learn."""
        return self._fitted.variances * self._weight

    @property
    def landmarks_(self) -> Array:
        """The rows in terms of which the components are written, in the units of X."""
        if isinstance(self._fitted.kernel, Precomputed):
            return self._fitted.landmarks[:, 0].astype(int)
        landmarks = self._scaler.undo(self._fitted.landmarks.copy())
        return self._as_input(None, self._encoder.decode(landmarks)) if self._encoder else landmarks

    @property
    def n_components_(self) -> int:
        """The number of output columns."""
        return self._fitted.n_components

    @property
    def _missing_cells(self) -> MissingCells:
        return checks.missing(getattr(self, "missing", "error"))

    @property
    def _kernel(self) -> Kernel:
        return self._subspace.kernel

    @property
    def _fitted(self) -> Subspace:
        self._require_fitted()
        return self._subspace

    def _scaled_rows(self, X: Any) -> Rows:
        return self._rows(X).scaled(self._scaler)

    def _input_rows(self, X: Any) -> Rows:
        self._require_input_space()
        return self._scaled_rows(X)

    def _require_input_space(self) -> None:
        if isinstance(self._fitted.kernel, Precomputed):
            raise ValueError("A model of a precomputed kernel offers only transform and variances.")

    def _pre_images(self, rows: Rows, search: Callable[[Subspace, Array], PreImages]) -> Array:
        scaler, encoder, is_lazy = self._scaler, self._encoder, rows.is_lazy
        stalled: list[int] = []

        def restore(subspace: Subspace, block: Array) -> Array:
            found = search(subspace, block)
            count = int(np.count_nonzero(~to_host(found.converged)))
            if is_lazy:  # blocks are computed later, one by one, so each warns for itself
                _warn_if_stalled(count, block.shape[0])
            else:
                stalled.append(count)
            restored = scaler.undo(found.rows)
            return encoder.decode(restored) if encoder else restored

        result = map_subspace(rows, self._subspace, restore)
        if not is_lazy:
            _warn_if_stalled(sum(stalled), rows.n_rows)
        return result


def _warn_if_stalled(count: int, n_rows: int) -> None:
    if count:
        warn(
            f"The pre-image search had not settled for {count} of {n_rows} rows; "
            "they got the best point found. A smaller gamma makes the search easier.",
            ConvergenceWarning,
        )
