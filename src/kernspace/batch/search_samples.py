"""The two samples on which landmarks are tried: one to fit on, and one to judge the fit."""

from functools import reduce

import numpy as np

from kernspace.batch.samples import Stratum, WeightedSample
from kernspace.batch.shortfall import ValidationSample
from kernspace.batch.sketch import Sketch
from kernspace.batch.sketch_pass import refined
from kernspace.core import progress
from kernspace.core.kernels import Kernel
from kernspace.core.precision import Precision
from kernspace.rows.blocks import Rows
from kernspace.rows.in_memory import ArrayRows

_TRAINING_ROWS, _VALIDATION_ROWS = (1536, 65_536), (768, 8192)
_MOST_VALUES = 2**23
_MOST_PASSES = 12


class SearchSamples:
    def __init__(
        self, rows: Rows, kernel: Kernel, dtype: Precision, rng: np.random.Generator
    ) -> None:
        self.rows, self.kernel, self.dtype, self.rng = rows, kernel, dtype, rng
        self.strata: list[Stratum] = []
        """The distant rows that each pass found. Every sample includes them."""
        self.training = self.drawn(_TRAINING_ROWS[0])
        self.validation = self._validation(_VALIDATION_ROWS[0])

    def affordable(self, count: int) -> int:
        return min(count, self.rows.n_rows, _MOST_VALUES // min(self.rows.n_columns, 2048))

    def drawn(self, count: int) -> WeightedSample:
        sample = WeightedSample.of(self.rows, self.affordable(count), self.rng)
        return reduce(WeightedSample.with_stratum, self.strata, sample)

    def add(self, stratum: Stratum) -> None:
        self.strata.append(stratum)
        self.training = self.training.with_stratum(stratum)
        self.validation.add(stratum)

    def enlarge_for(self, sketch: Sketch) -> None:
        """A sample's error grows with the variance that lies outside the components."""
        typical = sketch.captured / sketch.n_components or np.inf
        outside = (sketch.total_variance - sketch.variances.sum()) / typical
        n_training = int(np.clip(120 * outside, *_TRAINING_ROWS))
        n_validation = int(np.clip(40 * outside, *_VALIDATION_ROWS))
        if self.affordable(n_training) > 1.3 * len(self.training):
            self.training = self.drawn(n_training)
        if self.affordable(n_validation) > 1.3 * len(self.validation.sample):
            self.validation = self._validation(n_validation)

    def trained(self, start: Sketch) -> Sketch:
        """Passes over the training sample, until the sketch holds every axis that may matter."""
        rows = ArrayRows(self.training.rows, n_jobs=self.rows.n_jobs).unchecked()
        rows, n_axes = rows.weighted(self.training.shares), 0
        for _ in range(_MOST_PASSES):
            with progress.listening(None):
                sketch = refined(start, rows)
            if start.is_whole:
                break
            start, has_widened, n_axes = sketch, sketch.n_axes > n_axes + 1, sketch.n_axes
            if has_widened and (overlooked := self.validation.overlooked_axes(sketch)).size:
                start = sketch.with_directions(overlooked)
            elif sketch.last_gain < 0.03:
                break
        return sketch

    def _validation(self, count: int) -> ValidationSample:
        return ValidationSample(self.drawn(count), self.kernel, self.dtype, self.rows.n_jobs)
