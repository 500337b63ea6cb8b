"""One basis for all classes or units."""

import numpy as np

from kernspace.core.arrays import stack
from kernspace.core.basis import Basis
from kernspace.core.groups import members
from kernspace.core.kernels import Linear
from kernspace.core.landmarks import choose_basis
from kernspace.core.memory import require_room
from kernspace.core.recipe import KernelRecipe
from kernspace.core.scaling import Scaler
from kernspace.rows.blocks import Rows

_RARE_CLASS_LANDMARKS = 4


def shared_basis(
    rows: Rows,
    recipe: KernelRecipe,
    n_landmarks: int,
    rng: np.random.Generator,
    codes: np.ndarray | None = None,
) -> tuple[Scaler, Basis]:
    """The scaling of the rows, and a basis of about `n_landmarks` landmarks for the scaled rows.

    `codes` gives each row's class. A class too rare to get a landmark by chance adds a few rows.
    """
    count = min(n_landmarks, rows.n_rows)
    require_room(count, 10, "landmarks", "Use fewer.")
    scaler, kernel = recipe.fit(rows)
    if isinstance(kernel, Linear) and rows.n_columns <= min(rows.n_rows, max(count, 1000)):
        return scaler, Basis.of_axes(rows.n_columns)
    rows = rows.scaled(scaler)
    basis = choose_basis(rows, kernel, count, rng)
    if codes is not None and count < rows.n_rows:
        rare = [x[:_RARE_CLASS_LANDMARKS] for _, x in members(codes) if len(x) * count < len(codes)]
        if rare:
            extra = rows.take(np.concatenate(rare)[: count // 4 + 1])
            basis = Basis.of(kernel, stack(basis.landmarks, extra))
    return scaler, basis.pruned()
