"""Kernel subspace learning from a table or an endless stream, in fixed memory."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names are imported on first use, so that the command line starts without scikit-learn.
_HOMES = {
    "KernelPCA": "estimators.kernel_pca",
    "StreamingKernelPCA": "estimators.streaming",
    "SubKHA": "estimators.subkha",
    "KHA": "estimators.kha",
    "GHA": "estimators.gha",
    "KernelMonitor": "estimators.monitor",
    "KernelSubspaceClassifier": "estimators.subspace_classifier",
    "KernelFDA": "estimators.fisher",
    "JointKernelPCA": "estimators.joint",
    "SubspaceSOM": "estimators.som",
    "SubspaceSOMClassifier": "estimators.som_classifier",
    "KernelDenoiser": "estimators.denoiser",
    "denoise_image": "estimators.image_denoising",
    "denoise_signal": "estimators.signal_denoising",
    "Tracker": "tracking.tracker",
    "load": "io.model_file",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from kernspace.estimators.denoiser import KernelDenoiser as KernelDenoiser
    from kernspace.estimators.fisher import KernelFDA as KernelFDA
    from kernspace.estimators.gha import GHA as GHA
    from kernspace.estimators.image_denoising import denoise_image as denoise_image
    from kernspace.estimators.joint import JointKernelPCA as JointKernelPCA
    from kernspace.estimators.kernel_pca import KernelPCA as KernelPCA
    from kernspace.estimators.kha import KHA as KHA
    from kernspace.estimators.monitor import KernelMonitor as KernelMonitor
    from kernspace.estimators.signal_denoising import denoise_signal as denoise_signal
    from kernspace.estimators.som import SubspaceSOM as SubspaceSOM
    from kernspace.estimators.som_classifier import SubspaceSOMClassifier as SubspaceSOMClassifier
    from kernspace.estimators.streaming import StreamingKernelPCA as StreamingKernelPCA
    from kernspace.estimators.subkha import SubKHA as SubKHA
    from kernspace.estimators.subspace_classifier import (
        KernelSubspaceClassifier as KernelSubspaceClassifier,
    )
    from kernspace.io.model_file import load as load
    from kernspace.tracking.tracker import Tracker as Tracker


def __getattr__(name: str) -> Any:
    if name in ("plot", "river"):
        return import_module(f"kernspace.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'kernspace' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"kernspace.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
