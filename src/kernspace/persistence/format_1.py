"""Upgrading format 1, which release 0.1.0 wrote, to the present format.

Format 1 holds each object under the names that its class and attributes had in that release.
They are only strings here: plain data goes in and comes out, and no model class is involved.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from kernspace.persistence import format_1_monitor
from kernspace.persistence.plain_data import ArrayReader, FunctionName, from_json

Data = dict[str, Any]
Upgrade = Callable[[Data], Data]


def upgraded(header: Data, read_array: ArrayReader) -> Data:
    """The `kind`, `version`, `params` and `state` of the model in a format 1 header."""
    kind, upgrade = _MODELS[header["state"]["model"]]
    attributes = _named(header["state"]["attributes"], read_array, "kernel")
    params = {
        name: value
        for name, value in attributes.items()
        if not (name.startswith("_") or name.endswith("_"))
    }
    state = {
        "n_columns": attributes.get("n_features_in_"),
        "column_names": attributes.get("feature_names_in_"),
        "encoder": None,
        "na_values": None,
        "set_output": attributes.get("_sklearn_output_config"),
        "params_in_use": params | (attributes.get("_replaced") or {}),
    }
    return {"kind": kind, "version": 1, "params": params, "state": state | upgrade(attributes)}


def _named(entries: Data, read_array: ArrayReader, kernel: str) -> Data:
    # All that belongs to the output kernel lies under a name with "output" in it.
    return {
        name: _value(entry, read_array, "output_kernel" if "output" in name else kernel)
        for name, entry in entries.items()
    }


def _value(entry: Any, read_array: ArrayReader, kernel: str) -> Any:
    """`kernel` is the parameter to which a function in this entry belongs."""
    match entry:
        case list():
            return [_value(item, read_array, kernel) for item in entry]
        case {"part": str(name), "fields": dict(fields)}:
            return _PARTS[name](_named(fields, read_array, kernel))
        case {"function": str(name)}:
            return FunctionName(name, kernel)
        case {"tuple": list(items)}:
            return tuple(_value(items, read_array, kernel))
        case {"dict": list(pairs)}:
            return dict(_value(pairs, read_array, kernel))
        case {"sparse": list(parts), "shape": shape}:
            arrays = [{"$array": part["array"]} for part in parts]
            return from_json({"$sparse": arrays, "shape": shape}, read_array)
        case dict():  # arrays and floats differ from the present format only by the "$"
            marked = {key if key == "shape" else f"${key}": item for key, item in entry.items()}
            return from_json(marked, read_array)
    return entry


def _tagged(**sources: str | Callable[[Data], Any]) -> Upgrade:
    """Each tag takes the old entry that it names, or what its function makes of all of them."""
    return lambda old: {
        tag: old[source] if isinstance(source, str) else source(old)
        for tag, source in sources.items()
    }


def _record(name: str, /, **changed: str | Callable[[Data], Any]) -> Upgrade:
    """A record whose tags are the old field names, but for those that are `changed`."""
    return lambda old: old | _tagged(**changed)(old) | {"type": name}


def _tuple(field: str, *tags: str) -> Callable[[Data], Data | None]:
    return lambda old: old[field] and dict(zip(tags, old[field], strict=True))


def _list(field: str) -> Callable[[Data], list[Any]]:
    return lambda old: list(old[field])


def _joined(field: str) -> Callable[[Data], np.ndarray | None]:
    return lambda old: np.concatenate(old[field]) if old[field] else None


def _settled_scale(learner: Data) -> Data | None:
    scale = _tuple("watch", "deviations", "reservoir")(learner)
    return scale and scale | {"type": "settled_scale"}


def _appearance(old: Data) -> Data:
    """The views and subspaces mean what they did. Colours are learned from the next frame on."""
    return {
        "type": "appearance",
        "subspaces": _record("subspace_pair")(old),
        **dict.fromkeys(["first", "mean", "recent"], old["first"]),
        "colours": None,
        # Typical of scores without colour. They adapt within some tens of frames.
        "levels": {"type": "score_levels", "target": 1.5, "background": 1.0},
    }


def _track(old: Data) -> Data:
    def checkpoint(appearance: Data, pose: Data) -> Data:
        return {"type": "checkpoint", "appearance": appearance, "pose": pose, "frame": n_frames}

    n_frames, appearance, is_lost = old["n_frames"], old["appearance"], old["recent"] is None
    if not is_lost:
        appearance = appearance | dict.fromkeys(["mean", "recent"], old["recent"])
    first, latest = checkpoint(*old["familiar"]), checkpoint(appearance, old["sure_pose"])
    views = np.array([np.vstack([view, beside[:2]]) for view, beside in old["waiting"]])
    pending = {"type": "pending_views", "views": views, "weights": np.ones(len(views))}
    motion = {"type": "motion", "pose": old["pose"], "spin": 0, "error": 0.03, "extra_spread": 0}
    checkpoints = {"first": first, "older": latest, "newer": latest, "before_loss": None}
    return old | {
        "type": "track",
        "appearance": appearance,
        "motion": motion | {"velocity": _tuple("velocity", "x", "y")(old)},
        "checkpoints": checkpoints | {"type": "checkpoints"},
        "history": {"type": "match_history", "mean": 1, "deviation": 0.25},
        "pending": pending if len(views) else None,
        "confidence": min(max(old["confidence"], 0), 1),
        "n_missed": int(is_lost),
    }


def _restorer(old: Data) -> Data:
    """The old model's odd examples and heavy-tailed columns become the tails of the new rule."""
    scales, mean = np.sqrt(old["misfit"]), old["cleaner"]["linear"]["mean"]
    reach = np.abs(old["oddities"] - mean).max(axis=0, initial=0.0)
    tail_scales = np.maximum(np.where(old["unruly"], old["widths"], reach) / 2, scales)
    rule = {
        "type": "impulse_rule",
        "scales": scales,
        "tail_shares": 0.01 * (old["unruly"] | (reach > 4 * scales)),
        "tail_scales": np.stack([tail_scales, tail_scales]),
        "limits": np.full((2, len(scales)), np.inf),
        "reaches": np.full((2, len(scales)), np.inf),
        "widths": old["widths"],
        "rate": 1e-4,
        "burst_evidence": 10.0,
    }
    oddest = np.sqrt(2 * np.mean((old["oddities"] - mean) ** 2, axis=1)).max(initial=0.0)
    noises = {"example_noise": old["noise"], "usual_noise": max(old["usual_noise"], float(oddest))}
    return old | {"type": "restorer", "rule": rule} | noises


def _table_model(old: Data) -> Data:
    restorer = old["_repairer"]
    if np.ndim(old["noise"]) == 0 and old["noise"] == 0:  # then only gaps change
        restorer["rule"] |= {"rate": 0.0, "burst_evidence": np.inf}
    return {
        "type": "table_model",
        "is_number": np.ones(len(restorer["widths"]), bool),
        "filler": None,
        "scaler": old["_scaler"],
        "restorer": restorer,
    }


def _discriminant(model: Data) -> Data:
    old = model["_discriminant"]
    features = {"type": "features", "scaler": model["_scaler"], "ramps": None}
    return old | {"features": features | {tag: old[tag] for tag in ("kernel", "landmarks")}}


_PARTS: dict[str, Upgrade] = {
    "RBF": _record("rbf"),
    "Laplacian": _record("laplacian"),
    "Linear": _record("linear"),
    "Cosine": _record("cosine"),
    "Polynomial": _record("poly"),
    "Sigmoid": _record("sigmoid"),
    "Precomputed": _record("precomputed"),
    "Custom": _record("callable"),
    "KernelRecipe": _record(
        "kernel_settings", gamma_factor="sharpness", nu=lambda _: 1.5, categories=lambda _: []
    ),
    "Scaler": _record("scaler"),
    "Basis": _record("basis"),
    "Moments": _record("moments"),
    "Subspace": _record("subspace"),
    "BatchFit": _record("batch_fit", summary=_tuple("summary", "basis", "moments")),
    # Streams
    "Stream": _record("stream", waiting=_joined("waiting")),
    "Reservoir": _record("reservoir"),
    "SettlingLearner": _record(
        "settling_learner",
        kernel_settings="recipe",
        first_rows=_tuple("early", "rows", "weights"),
        settled=_settled_scale,
    ),
    "OnlinePlan": _record("online_plan"),
    "OnlineSolver": _record("online_solver"),
    "HebbianRule": _record("hebbian_rule"),
    "Neurons": _record("neurons"),
    "GHAPlan": _record("gha_plan"),
    "GHASolver": _record("gha_solver"),
    "SubKHAPlan": _record("subkha_plan"),
    "SubKHASolver": _record("subkha_solver", residual_moments="misses"),
    # Monitoring
    "MonitorPlan": _record("monitor_plan", kernel_settings="recipe"),
    **dict.fromkeys(["Ellipsoid", "Detector", "Follower", "Stillness"], dict),
    "Run": format_1_monitor.upgraded_run,
    # Denoising
    "LinearModel": _record("linear_model"),
    "Walls": _record("value_bounds"),
    "Cleaner": _record("cleaner", bounds="walls"),
    "Repairer": _restorer,
    # Supervised models
    "Flexibility": _record("regularisation"),
    "ClassSummary": _record("class_summary"),
    "ClassLearner": _record("class_learner"),
    "Classes": _record("classes", regularisation="flexibility", streams=_list("streams")),
    "Trial": _record("validation_rows", options=_list("options")),
    "ClassStreams": _record(
        "class_streams",
        kernel_settings="recipe",
        options=_list("options"),
        recent=_joined("recent"),
        reservoir=lambda _: None,
        learns_scaling=lambda _: False,
        prior_strength=lambda _: 0.0,
    ),
    "Discriminant": _record(
        "discriminant",
        class_coefficients="centroids",
        temperature=lambda _: None,
        link=lambda _: None,
    ),
    "Constant": _record("constant"),
    "JointSubspace": _record("joint_subspace"),
    # Subspace maps
    "SubspaceMap": _record("subspace_map"),
    "KernelMap": _record("kernel_map", shape=_tuple("shape", "rows", "columns")),
    # Tracking
    "Pose": _record("pose", stretch=lambda _: 1),
    "Grid": _record("grid"),
    "Appearance": _appearance,
    "Track": _track,
}

_HEBBIAN = _tagged(stream="_stream", n_repeats=lambda old: old.get("_n_repeats", 0))
_SOM = {"n_rows": "n_samples_seen_", "scaler": "_scaler", "map": "_map"}

_MODELS: dict[str, tuple[str, Upgrade]] = {
    "KernelPCA": ("kernel_pca", _tagged(fit="_batch")),
    "StreamingKernelPCA": ("streaming_kernel_pca", _tagged(stream="_stream")),
    "SubKHA": ("subkha", _HEBBIAN),
    "GHA": ("gha", _HEBBIAN),
    "KHA": (
        "kha",
        _tagged(
            n_rows="n_samples_seen_",
            scaler="_scaler",
            subspace="_subspace",
            coefficients="coefficients_",
        ),
    ),
    "KernelMonitor": (
        "monitor",
        _tagged(
            n_rows="n_samples_seen_",
            fingerprint="fingerprint_",
            run="_run",
            findings=lambda _: np.array([], dtype=str),
        ),
    ),
    "KernelDenoiser": ("denoiser", _tagged(model=_table_model)),
    "KernelSubspaceClassifier": (
        "subspace_classifier",
        _tagged(classes="classes_", class_numbers="_numbers", streams="_state"),
    ),
    "KernelFDA": (
        "fisher",
        _tagged(
            n_rows="n_samples_seen_",
            n_components="n_components_",
            classes="classes_",
            class_offsets=lambda _: None,
            discriminant=_discriminant,
        ),
    ),
    "JointKernelPCA": (
        "joint_kernel_pca",
        _tagged(
            n_rows="n_samples_seen_",
            classes=lambda old: old.get("classes_"),
            class_offsets=lambda _: None,
            outputs="outputs_",
            scaler="_scaler",
            output_scaler="_output_scaler",
            joint="_joint",
        ),
    ),
    "SubspaceSOM": ("subspace_som", _tagged(**_SOM, labels="labels_")),
    "SubspaceSOMClassifier": (
        "subspace_som_classifier",
        _tagged(
            **_SOM, classes="classes_", unit_classes="_unit_codes", class_offsets=lambda _: None
        ),
    ),
    "Tracker": ("tracker", _tagged(frame=_tuple("_shape", "height", "width"), track="_track")),
}
