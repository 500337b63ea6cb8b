"""Giving a stream's learner columns that its earlier rows did not have."""

from dataclasses import replace

import numpy as np

from kernspace.core.kernels import LocalKernel
from kernspace.core.scaling import Scaler
from kernspace.streaming.settling import SettlingLearner
from kernspace.streaming.solver import OnlinePlan, OnlineSolver

OnlineLearner = SettlingLearner[OnlinePlan, OnlineSolver]


def widened(learner: OnlineLearner, values: np.ndarray) -> OnlineLearner:
    """The learner as if every row so far had ended in `values`.

    A constant column changes no distance and a zero one no product, so the model is kept. If its
    scaling came from the data, it settles again, to find that of the new columns.
    """
    if learner.solver is None:
        return learner
    if learner.settled:
        learner = learner.unsettled(learner.settled.reservoir)
    assert learner.solver
    basis, shift, scale = learner.solver.basis, learner.scaler.shift, learner.scaler.scale
    is_shifted = shift is not None or not isinstance(basis.kernel, LocalKernel)
    basis = replace(
        basis, landmarks=with_last_columns(basis.landmarks, 0 * values if is_shifted else values)
    )
    scaler = Scaler(
        None if shift is None else np.append(shift, values),
        None if scale is None else np.append(scale, np.ones_like(values)),
    )
    first_rows = learner.first_rows and (
        with_last_columns(learner.first_rows[0], values),
        learner.first_rows[1],
    )
    return replace(
        learner, scaler=scaler, solver=replace(learner.solver, basis=basis), first_rows=first_rows
    )


def with_last_columns(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.hstack([rows, np.tile(values, (len(rows), 1))])
