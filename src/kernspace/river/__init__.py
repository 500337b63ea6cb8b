"""The streaming solver inside river: a transformer and an anomaly detector, on dicts.

Keys may come in any order. One that is absent, None or NaN counts as its recent median, or
as `missing` if that is given. A new key is ignored until `learn_one` brings it.
"""

from kernspace import extras

extras.require("river.base", "river")  # first, so that its absence is told with the mend

from kernspace.river.detector import KernelPCADetector  # noqa: E402
from kernspace.river.transformer import KernelPCATransformer  # noqa: E402

__all__ = ["KernelPCADetector", "KernelPCATransformer"]
