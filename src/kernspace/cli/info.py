"""kernspace info"""

import json
from typing import Annotated, Any

from typer import Option

from kernspace.cli import options
from kernspace.cli.console import printable


def info(
    model_file: options.ModelIn,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with nothing shortened.")] = False,
) -> None:
    """Describe a saved model."""
    from kernspace.persistence.model_file import load_for_inspection

    facts = _facts(load_for_inspection(model_file))
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    width = max(map(len, facts))
    for name, value in facts.items():
        print(printable(f"{name:<{width}}  {_shown(value)}"))


def _facts(model: Any) -> dict[str, Any]:
    facts: dict[str, Any] = {"model": type(model).__name__}
    for name in _FITTED:
        if (value := getattr(model, f"{name}_", None)) is not None:
            facts[name] = _plain(value)
    if marks := getattr(model, "_na_values", None):
        facts["na_values"] = list(marks)
    if hasattr(model, "landmarks_"):
        facts["n_landmarks"] = model.landmarks_.shape[0]
    if hasattr(model, "get_params"):
        facts["parameters"] = _plain(model.get_params(deep=False))
    return facts


_FITTED = (
    "n_samples_seen",
    "n_features_in",
    "feature_names_in",
    "classes",
    "solver",
    "gamma",
    "n_components",
    "explained_variance",
    "explained_variance_ratio",
)


def _plain(value: Any) -> Any:
    """As strict JSON data."""
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if getattr(value, "ndim", 0) > 1:
        return f"array of shape {value.shape}"
    if isinstance(value, float) and value - value != 0:
        return str(value)
    return "callable" if callable(value) else value.tolist() if hasattr(value, "tolist") else value


def _shown(value: Any) -> str:
    from kernspace.core.wording import listed

    if isinstance(value, dict):
        return ", ".join(f"{name}={_shown(item)}" for name, item in value.items())
    if isinstance(value, list):
        return listed([_shown(item) for item in value], most=12)
    return f"{value:.4g}" if isinstance(value, float) else str(value)
