"""matplotlib figures. Each function takes an Axes, or makes one, and returns it."""

import pkgutil
from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    for found in pkgutil.iter_modules(__path__):
        module = import_module(f"{__name__}.{found.name}")
        if name in getattr(module, "__all__", ()):
            return getattr(module, name)
    raise AttributeError(name)
