"""Result columns, as the commands write them."""

from typing import Any


def score_columns(scores: Any) -> dict[str, Any]:
    return {f"pc{j + 1}": scores[:, j] for j in range(scores.shape[1])}


def with_empty_rows(results: Any, is_complete: Any) -> Any:
    """The results of the complete rows, with a row of NaN for each incomplete one."""
    import numpy as np

    if is_complete.all():
        return results
    spread = np.full((len(is_complete), *results.shape[1:]), np.nan)
    spread[is_complete] = results
    return spread
