"""Upgrading the run of a format 1 monitor, as plain data.

Its T2 was the distance from one Gaussian, which becomes a mixture of one mode. The kernel PCA and
the limits stay as they are, so the statistics do too.
"""

from typing import Any

import numpy as np

Data = dict[str, Any]

_SILENCE = 4  # rows without a reading, after which a sensor is dead
_NEVER = np.inf


def upgraded_run(old: Data) -> Data:
    ellipsoid, stillness = old["trained"]["ellipsoid"], old["stillness"]
    n_columns, past = ellipsoid["n_columns"], old["past"]
    zeros, is_flat = np.zeros(n_columns), ~ellipsoid["axes"][-n_columns:].any(axis=1)
    if past is not None and old["plan"]["smoothing"]:  # the smoothed past now has a weight
        past = np.insert(past, 1, 1.0, axis=0)
    following = old["following"]
    return {
        "type": "monitor_run",
        "plan": old["plan"],
        "sensors": {
            "type": "sensors",
            "constants": np.where(is_flat, ellipsoid["mean"][-n_columns:], np.nan),
            "patience": {
                "dead": zeros + _SILENCE,
                "frozen": stillness["patience"],
                "moved": np.where(is_flat, 0, _NEVER),
            },
            "placeholders": np.empty((0, n_columns)),
            "bounds": {"lower": zeros - _NEVER, "upper": zeros + _NEVER},
            "steps": np.array([zeros, zeros]),
        },
        "trained": _detector(old["trained"]),
        "following": following and following | {"learner": _follower(following["learner"])},
        "cadence": {"interval": 0.0, "latest": None, "step": 0.0},
        "events": {
            "type": "event_log",
            "n_sensors": n_columns,
            "n_opened": 0,
            "evidence": 0.0,
            "others": [],
        }
        | dict.fromkeys(["current", "current_aside", "latest_blame", "memory", "levels"]),
        "streaks": {
            "latest": stillness["latest"],
            "lengths": np.outer([0, 1, 0], stillness["repeats"]),
        },
        "steps": zeros,
        "n_rows": 0,
        "past": past if past is not None and len(past) else None,
        "statistics": old["statistics"],
        "contributions": old["contributions"],
    }


def _detector(old: Data) -> Data:
    ellipsoid = old["ellipsoid"]
    axes, whitening = ellipsoid["axes"], ellipsoid["whitening"]
    residual = np.eye(len(axes)) - axes @ axes.T
    precision = whitening @ whitening.T + residual * ellipsoid["outside"] @ residual
    kernel_error = {"scaler": old["scaler"], "subspace": old["subspace"], "factor": 1.0}
    return {
        "type": "detector",
        "sources": np.arange(ellipsoid["n_columns"]),
        "centre": ellipsoid["mean"],
        "scale": ellipsoid["scale"],
        "mixture": {
            "type": "mixture",
            "means": np.zeros((1, len(axes))),
            "precisions": precision[None],
            "costs": -np.linalg.slogdet(precision[None])[1],
        },
        "kernel_errors": [{"type": "kernel_error"} | kernel_error],
        "kernel_of_mode": np.zeros(1, dtype=int),
        "limits": old["limits"],
        "levels": old["levels"],
        "usual_terms": np.ones(ellipsoid["n_columns"]),
        "spike_noise": np.zeros(ellipsoid["n_columns"]),
        "rounding": None,
    }


def _follower(old: Data) -> Data:
    detector, held_back = _detector(old["detector"]), old["held_back"]
    return {
        "type": "drift_follower",
        "plan": old["plan"],
        "detector": detector,
        "first_limits": detector["limits"],
        "first_levels": detector["levels"],
        "speed": np.zeros(len(detector["sources"])),
        "margin": 1.0,
        # Each window was followed by two ratios and two statistics.
        "held_back": None if held_back is None else np.delete(held_back, [-4, -3], axis=1),
        "n_alarms": old["n_alarms"],
        "n_fault_rows": int(old["in_fault"]),
    }
