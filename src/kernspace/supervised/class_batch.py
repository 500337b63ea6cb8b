"""Fitting the class subspaces to a whole table at once."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kernspace.base.calibration import best_temperatures, fit_priors
from kernspace.core.groups import stratified
from kernspace.core.kernels import Kernel, Matern
from kernspace.core.measuring import measure_spread, sample_spread
from kernspace.core.memory import require_room
from kernspace.core.recipe import KernelRecipe
from kernspace.core.scaling import Scaler, Spread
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
from kernspace.supervised.kernel_search import KernelSettings, choice_for_classes

_HELD_OUT_SCORES = 2**19  # the most held-out rows x classes that each option has to score
_CLEAN_ACCURACY = 0.9  # above this on held-out rows, a plain RBF kernel is not tried


class _Attempt(NamedTuple):
    scaler: Scaler
    summaries: list[ClassSummary]
    regularisation: Regularisation
    temperature: float | None
    scores: np.ndarray
    """Of the held-out rows."""


@serial_blas
def fit_class_subspaces(
    empty: ClassStreams, settings: KernelSettings, rows: Rows, codes: np.ndarray
) -> ClassStreams:
    """The state after learning a table, with the settings of the `empty` state.

    Some rows are held out to choose the regularisation and the temperature, and learned last.
    """
    plan, options, n_rows = empty.plan, empty.options, rows.n_rows
    require_room(min(plan.n_landmarks, n_rows), 10, "landmarks", "Use fewer.")
    rng = np.random.default_rng(plan.seed)
    recipe, spread, candidates = _kernels_to_try(settings, rows, codes, plan.seed)
    rows = rows.threaded(rows.n_jobs if n_rows >= ROWS_FOR_THREADS else 1)

    def classes_of(
        scaler: Scaler, summaries: list[ClassSummary], chosen: Regularisation
    ) -> Classes:
        kernel = summaries[0].basis.kernel
        learner = ClassLearner(plan, chosen.n_components, kernel, time=n_rows - 1.0)
        streams = tuple(Stream(replace(learner, summary=x)) for x in summaries)
        return Classes(scaler, kernel, chosen, streams)

    affordable = _HELD_OUT_SCORES // (int(codes.max()) + 1)
    n_held = min(n_rows // 5, max(n_rows // 20, 1000), 10_000, affordable)
    held = stratified(codes, n_held, rng, spared=1)
    if len(held) > 2 * n_held:  # each of very many classes has given a row
        held = np.sort(rng.choice(held, max(n_held, min(len(held), affordable)), replace=False))
    training = codes.copy()
    training[held] = -1
    answers = codes[held]

    def tried(scaler: Scaler, kernel: Kernel) -> _Attempt:
        scaled = rows.scaled(scaler)
        summaries = summarise_classes(scaled, training, kernel, plan.n_landmarks, rng)
        if not len(held):
            return _Attempt(scaler, summaries, options[0], None, np.empty((0, len(summaries))))
        values = scaled.take(held)
        subspaces = classes_of(scaler, summaries, options[0]).solved(rows.n_jobs)
        best = best_regularisation(subspaces, options, values, answers, rows.n_jobs)
        return _Attempt(scaler, summaries, *best, subspaces.limited(best[0]).scores(values))

    attempt, prior_strength = tried(*candidates[0]), 0.0
    n_right = np.sum(attempt.scores.argmax(axis=1) == answers)
    if candidates[1:] and n_right < _CLEAN_ACCURACY * len(held):
        both = attempt, tried(*candidates[1])
        attempt = both[best_temperatures(np.stack([x.scores for x in both]), answers)[1].argmin()]
    scaler, summaries, chosen, temperature, scores = attempt
    if len(held):
        values = rows.scaled(scaler).take(held)
        if settings.learns_kernel:
            temperature, prior_strength = fit_priors(scores, answers, np.bincount(codes))
            # With classes of about one size any power fits, and a high one would harm later rows.
            prior_strength = min(prior_strength, 1.0)
        summaries = parallel_map(
            lambda code: with_rows(summaries[code], values[answers == code], plan.n_landmarks),
            range(len(summaries)),
            rows.n_jobs,
        )
    classes = classes_of(scaler, summaries, chosen)
    classes.solved(rows.n_jobs)
    return replace(
        empty,
        recipe=recipe,
        prior_strength=prior_strength,
        classes=classes,
        options=(chosen,),
        calibration=temperature,
        n_seen=n_rows,
        settled=spread.deviation,
        reviewed_at=n_rows,
    )


def _kernels_to_try(
    settings: KernelSettings, rows: Rows, codes: np.ndarray, seed: int
) -> tuple[KernelRecipe, Spread, list[tuple[Scaler, Kernel]]]:
    """The recipe and the spread, which `partial_fit` needs later, and each scaler and kernel."""
    recipe, choice = settings.recipe, None
    if (settings.learns_kernel or settings.learns_scaling) and codes.any():
        choice = choice_for_classes(settings, rows, codes, seed)
        recipe = choice.recipe
    spread = measure_spread(rows, recipe.standardize)
    candidates = [recipe.settle(spread)]
    if choice and settings.learns_kernel:
        # The search's own width suits a regression on all classes, and not a subspace of one.
        variance = float(sample_spread(choice.trial.points, by_column=False).variance.sum())
        candidates.insert(0, (choice.scaler, Matern(1 / variance if variance > 1e-300 else 1, 1.5)))
    return recipe, spread, candidates
