"""Fitting joint kernel PCA: the components of the pairs, and what the search for outputs keeps."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kernspace.base.calibration import class_offsets
from kernspace.batch.solver import BatchPlan
from kernspace.core.groups import members, stratified
from kernspace.core.kernels import Kernel
from kernspace.core.kmeans import kmeans
from kernspace.core.recipe import KernelRecipe
from kernspace.core.scaling import Scaler
from kernspace.core.subspace import Subspace
from kernspace.exceptions import RankWarning
from kernspace.rows.blocks import Rows
from kernspace.rows.in_memory import ArrayRows
from kernspace.rows.views import KeyedRows
from kernspace.supervised.pairs import Constant, JointSubspace, PairKernel

_KEPT_PAIRS, _PROTOTYPES = 20_000, 4000
_KEPT_VECTORS = 2000
_VALIDATION_ROWS = 2000


class JointFit(NamedTuple):
    scaler: Scaler
    output_scaler: Scaler
    joint: JointSubspace
    outputs: np.ndarray
    """The outputs that the model kept, unscaled."""
    class_offsets: np.ndarray | None


@dataclass(frozen=True, eq=False)
class JointPlan:
    batch: BatchPlan
    """The input kernel, and how the components are solved for."""
    drops_empty_components: bool
    """Whether components beyond the rank of the data are left out without a warning."""
    output_recipe: KernelRecipe | None
    """None is the constant kernel."""
    by_error: bool

    def fit(
        self,
        rows: Rows,
        outputs: np.ndarray,
        codes: np.ndarray | None,
        log_weights: np.ndarray | None,
    ) -> JointFit:
        """Row i has the output outputs[codes[i]]; without `codes`, it has outputs[i].

        `log_weights` go with `codes`, and are those of the classes.
        """
        rng, recipe = np.random.default_rng(self.batch.seed), self.batch.recipe
        if codes is None:
            codes, kept = np.arange(rows.n_rows), rng.permutation(rows.n_rows)[:_KEPT_VECTORS]
        else:
            kept = stratified(codes, _KEPT_PAIRS, rng)
        output_kernel: Kernel
        if self.output_recipe is None:
            output_scaler, output_kernel = Scaler(), Constant()
        else:
            output_scaler, output_kernel = self.output_recipe.fit(ArrayRows(outputs))
            recipe = replace(recipe, center=False)  # a product of kernels depends on the origin
        scaler, kernel = recipe.fit(rows)
        rows, scaled = rows.scaled(scaler), output_scaler(outputs)
        inputs, landmark_codes = self._solve(rows, codes, PairKernel(kernel, output_kernel, scaled))

        # The model keeps only the outputs of the landmarks and of the kept pairs.
        unrepresented = np.setdiff1d(landmark_codes, codes[kept])
        kept = np.union1d(kept, np.flatnonzero(np.isin(codes, unrepresented)))
        needed, pair_codes = np.unique(codes[kept], return_inverse=True)
        joint = JointSubspace(
            inputs,
            output_kernel,
            output_landmarks=np.searchsorted(needed, landmark_codes),
            outputs=scaled[needed],
            pair_scores=np.empty(0),
            pair_codes=pair_codes,
            by_error=self.by_error,
        )
        kept_rows = ArrayRows(rows.take(kept), n_jobs=rows.n_jobs)
        joint, offsets = replace(joint, pair_scores=_pair_scores(joint, kept_rows)), None
        if log_weights is not None:
            validate = partial(_held_out_scores, joint, kept_rows, rng)
            offsets = class_offsets(validate, np.bincount(codes), log_weights)
            joint = _condensed(joint, rng)
        return JointFit(scaler, output_scaler, joint, outputs[needed], offsets)

    def _solve(
        self, rows: Rows, codes: np.ndarray, pair: PairKernel
    ) -> tuple[Subspace, np.ndarray]:
        """The components on the inputs of the landmarks, and the landmarks' output codes."""
        if isinstance(pair.output_kernel, Constant):
            subspace = self._components(rows, pair.kernel)
            return subspace, np.full(subspace.n_landmarks, codes[0])
        subspace = self._components(KeyedRows(rows, codes), pair)
        inputs, keys = subspace.landmarks[:, :-1].copy(), subspace.landmarks[:, -1]
        return replace(subspace, kernel=pair.kernel, landmarks=inputs), keys.astype(int)

    def _components(self, rows: Rows, kernel: Kernel) -> Subspace:
        if not self.drops_empty_components:
            return self.batch.solve(rows, kernel).subspace
        with warnings.catch_warnings(action="ignore", category=RankWarning):
            subspace = self.batch.solve(rows, kernel).subspace
        return subspace.resized(int(np.count_nonzero(subspace.variances)) or 1)


def _pair_scores(joint: JointSubspace, inputs: Rows) -> np.ndarray:
    """The scores of the kept pairs, whose input halves are `inputs`."""
    likeness = joint.likeness(joint.outputs)
    blocks = inputs.reduce(
        lambda block, _, codes: [joint.scores(block, likeness[codes])],
        joint.pair_codes,
        width=2 * joint.inputs.n_landmarks,
    )
    return np.concatenate(blocks)


def _condensed(joint: JointSubspace, rng: np.random.Generator) -> JointSubspace:
    """With k-means centres in place of many pairs, so that the cost of a search is bounded."""
    if (share := _PROTOTYPES / len(joint.pair_codes)) >= 1:
        return joint
    centres = {
        code: kmeans(joint.pair_scores[own], int(np.ceil(share * len(own))), rng)
        for code, own in members(joint.pair_codes)
    }
    codes = np.repeat(list(centres), [len(x) for x in centres.values()])
    return replace(joint, pair_scores=np.concatenate(list(centres.values())), pair_codes=codes)


def _held_out_scores(
    joint: JointSubspace, inputs: Rows, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The class scores and codes of some kept pairs, from a search among the other pairs."""
    codes = joint.pair_codes
    held = stratified(codes, min(len(codes) // 3, _VALIDATION_ROWS), rng, spared=1)
    if not len(held):
        return np.empty((0, len(joint.outputs))), held
    others = {x: np.delete(getattr(joint, x), held, axis=0) for x in ("pair_scores", "pair_codes")}
    search = _condensed(replace(joint, **others), rng).own_search
    rows = ArrayRows(inputs.take(held), n_jobs=inputs.n_jobs)
    return rows.map(search.closeness, width=search.width), codes[held]
