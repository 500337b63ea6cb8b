"""Kernel subspace learning from a table or an endless stream, in fixed memory."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# Names are imported on first use, so that the command line starts without scikit-learn.
_HOMES = {
    "KernelPCA": "batch.estimator",
    "StreamingKernelPCA": "streaming.estimator",
    "SubKHA": "hebbian.subkha",
    "KHA": "hebbian.kha",
    "GHA": "hebbian.gha",
    "KernelMonitor": "monitoring.estimator",
    "KernelSubspaceClassifier": "supervised.subspace_classifier",
    "KernelFDA": "supervised.fisher",
    "KernelRegressor": "supervised.regressor",
    "JointKernelPCA": "supervised.joint",
    "SubspaceSOM": "som.clusterer",
    "SubspaceSOMClassifier": "som.classifier",
    "KernelDenoiser": "denoising.estimator",
    "denoise_image": "denoising.image",
    "denoise_signal": "denoising.signal",
    "Tracker": "tracking.tracker",
    "load": "persistence.model_file",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from kernspace.batch.estimator import KernelPCA as KernelPCA
    from kernspace.denoising.estimator import KernelDenoiser as KernelDenoiser
    from kernspace.denoising.image import denoise_image as denoise_image
    from kernspace.denoising.signal import denoise_signal as denoise_signal
    from kernspace.hebbian.gha import GHA as GHA
    from kernspace.hebbian.kha import KHA as KHA
    from kernspace.hebbian.subkha import SubKHA as SubKHA
    from kernspace.monitoring.estimator import KernelMonitor as KernelMonitor
    from kernspace.persistence.model_file import load as load
    from kernspace.som.classifier import SubspaceSOMClassifier as SubspaceSOMClassifier
    from kernspace.som.clusterer import SubspaceSOM as SubspaceSOM
    from kernspace.streaming.estimator import StreamingKernelPCA as StreamingKernelPCA
    from kernspace.supervised.fisher import KernelFDA as KernelFDA
    from kernspace.supervised.joint import JointKernelPCA as JointKernelPCA
    from kernspace.supervised.regressor import KernelRegressor as KernelRegressor
    from kernspace.supervised.subspace_classifier import (
        KernelSubspaceClassifier as KernelSubspaceClassifier,
    )
    from kernspace.tracking.tracker import Tracker as Tracker


def __getattr__(name: str) -> Any:
    if name in ("exceptions", "plot", "river"):
        return import_module(f"kernspace.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'kernspace' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"kernspace.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
