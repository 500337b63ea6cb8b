"""Fitting the class subspaces to a whole table at once."""

from dataclasses import replace

import numpy as np

from kernspace.core.groups import stratified
from kernspace.core.measuring import measure_spread
from kernspace.core.memory import require_room
from kernspace.core.threads import parallel_map, serial_blas
from kernspace.rows.blocks import Rows
from kernspace.streaming.buffer import Stream
from kernspace.supervised.class_streams import Classes, ClassLearner, ClassStreams
from kernspace.supervised.class_subspaces import (
    ROWS_FOR_THREADS,
    ClassSummary,
    Regularisation,
    best_regularisation,
    summarise_classes,
    with_rows,
)

_HELD_OUT_SCORES = 2**19  # the most held-out rows x classes that each option has to score


@serial_blas
def fit_class_subspaces(empty: ClassStreams, rows: Rows, codes: np.ndarray) -> ClassStreams:
    """The state after learning a table, with the settings of the `empty` state.

    Some rows are held out to choose the regularisation and the temperature, and learned last.
    """
    plan, options, n_rows = empty.plan, empty.options, rows.n_rows
    require_room(min(plan.n_landmarks, n_rows), 10, "landmarks", "Use fewer.")
    rng = np.random.default_rng(plan.seed)
    spread = measure_spread(rows, empty.recipe.standardize)
    scaler, kernel = empty.recipe.settle(spread)
    rows = rows.scaled(scaler).threaded(rows.n_jobs if n_rows >= ROWS_FOR_THREADS else 1)

    def classes_of(summaries: list[ClassSummary], chosen: Regularisation) -> Classes:
        learner = ClassLearner(plan, chosen.n_components, kernel, time=n_rows - 1.0)
        streams = tuple(Stream(replace(learner, summary=x)) for x in summaries)
        return Classes(scaler, kernel, chosen, streams)

    affordable = _HELD_OUT_SCORES // (int(codes.max()) + 1)
    n_held = min(n_rows // 5, max(n_rows // 20, 1000), 10_000, affordable)
    held = stratified(codes, n_held, rng, spared=1)
    training = codes.copy()
    training[held] = -1
    summaries = summarise_classes(rows, training, kernel, plan.n_landmarks, rng)
    chosen, temperature = options[0], None
    if len(held):
        values, answers = rows.take(held), codes[held]
        subspaces = classes_of(summaries, chosen).solved(rows.n_jobs)
        chosen, temperature = best_regularisation(subspaces, options, values, answers, rows.n_jobs)
        summaries = parallel_map(
            lambda code: with_rows(summaries[code], values[answers == code], plan.n_landmarks),
            range(len(summaries)),
            rows.n_jobs,
        )
    classes = classes_of(summaries, chosen)
    classes.solved(rows.n_jobs)
    return replace(
        empty,
        classes=classes,
        options=(chosen,),
        calibration=temperature,
        n_seen=n_rows,
        settled=spread.deviation,
        reviewed_at=n_rows,
    )
