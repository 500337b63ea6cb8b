"""Warnings and errors that a program may want to tell apart.

Filter a warning by its class, as in ``warnings.simplefilter("error", NarrowKernelWarning)``.
"""


class KernspaceWarning(UserWarning):
    """The base of all warnings on this page."""


class ApproximationWarning(KernspaceWarning):
    """The landmarks are too few for the accuracy or the share of variance that was asked for."""


class BadValueWarning(KernspaceWarning):
    """Rows of a live feed had a missing or infinite value."""


class DriftWarning(KernspaceWarning):
    """Sensors were still drifting during training, so the false-alarm rate may not hold."""


class FewRowsWarning(KernspaceWarning):
    """There are too few training rows for these settings."""


class FrozenSensorWarning(KernspaceWarning):
    """A sensor has repeated its reading for longer than it ever did in training."""


class IgnoredColumnWarning(KernspaceWarning):
    """A column of a data frame holds dates, identifiers or free text, and is not used."""


class IndefiniteKernelWarning(KernspaceWarning):
    """The kernel matrix has negative eigenvalues, which were dropped."""


class LossyOutputWarning(KernspaceWarning):
    """The output format cannot hold all that the input has."""


class NarrowKernelWarning(KernspaceWarning):
    """Gamma is so large that the kernel finds no two rows alike."""


class NoiseEstimateWarning(KernspaceWarning):
    """Noise could not be told from data, so the values were left as they are."""


class OutlierWarning(KernspaceWarning):
    """Some training values lie so far from all others that they were treated apart."""


class RankWarning(KernspaceWarning):
    """The data has fewer dimensions in feature space than the components asked for."""


class UnpredictedClassWarning(KernspaceWarning):
    """A classifier can never predict one of its classes."""


class ModelFileError(ValueError):
    """The file is not a model that this release can open."""


class MissingKernelError(ValueError):
    """The saved model has a callable kernel, which must be handed back to `load`."""
