"""Finding landmarks on samples, checking them on every row, and repairing them if need be."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from kernspace.batch.placement import moved_landmarks
from kernspace.batch.samples import DistantRule
from kernspace.batch.search_samples import SearchSamples
from kernspace.batch.sketch import Sketch
from kernspace.batch.sketch_pass import refined_with_distant_rows
from kernspace.batch.span import LandmarkSpan, PrecisionError
from kernspace.core.arrays import Array, stack
from kernspace.core.bulk import in_bulk
from kernspace.core.eigen import ComponentCount
from kernspace.core.kernels import RBF, Kernel
from kernspace.core.kmeans import draw_by_weight
from kernspace.core.landmarks import choose_landmarks
from kernspace.core.memory import require_room
from kernspace.core.precision import Precision
from kernspace.rows.blocks import Rows

PROMISED_SHARE = 0.99
# The margins over it allow for the error of a prediction, and of estimates before and after a pass.
_AIM, _WORTH_A_PASS, _ACCEPTED = 0.995, 0.9932, 0.9925
_MOST_ROUNDS, _MOST_REPAIRS, _MOST_PASSES = 30, 5, 3
_NEGLIGIBLE_GAIN = 2e-3
# The shortfall falls about as landmarks ** -_DECAY, and as steps ** -_PLACEMENT_DECAY.
_DECAY, _PLACEMENT_DECAY = 1.35, 0.3
_DISTANT_SHARE = 0.01
_PLACEMENT_VALUES = 2**25
_PLACEMENT_COST, _PLACEMENT_STEPS = 0.2, (3, 14)  # all steps together see this share of the rows


@dataclass(frozen=True, eq=False)
class LandmarkRequest:
    kernel: Kernel
    wanted: ComponentCount
    center: bool
    method: str
    most: int
    is_fixed: bool
    """Whether to take `most` landmarks, rather than the fewest that keep the promise."""
    gives_up_early: bool
    """Whether to return at once, with no pass, when `most` will clearly not be enough."""
    seed: int


def sketch_rows(rows: Rows, request: LandmarkRequest) -> tuple[Sketch, float]:
    """The sketch of all rows, and the share of the exact variance that its components capture."""
    if rows.is_bulk:
        request = replace(request, kernel=in_bulk(request.kernel))
    with np.errstate(over="ignore", invalid="ignore"):
        if request.kernel.takes_float32 and request.kernel.is_definite:
            try:
                return _LandmarkSearch(rows, request, np.float32).run()
            except PrecisionError:
                pass
        return _LandmarkSearch(rows, request, np.float64).run()


class _LandmarkSearch:
    def __init__(self, rows: Rows, request: LandmarkRequest, dtype: Precision) -> None:
        self.rows, self.request, self.dtype = rows, request, dtype
        self.rng = np.random.default_rng(request.seed)
        self.samples = SearchSamples(rows, request.kernel, dtype, self.rng)
        self.chosen: Array | None = None
        """The landmarks from the user's method, before they were moved."""
        self.has_moved = False

    def run(self) -> tuple[Sketch, float]:
        request = self.request
        rank = request.wanted if isinstance(request.wanted, int) else 8
        sketch = self._on_sample(self._chosen(min(12 + 2 * rank, request.most)), None)
        if request.is_fixed:
            if sketch.span.n_landmarks < request.most:
                self.samples.enlarge_for(sketch)
                sketch = self._on_sample(self._chosen(request.most), sketch)
            return self._on_all_rows(sketch), 1.0
        for n_repairs in range(_MOST_REPAIRS + 1):
            sketch, share = self._grown(sketch, is_thorough=n_repairs > 0)
            if share < PROMISED_SHARE and request.gives_up_early:
                break
            sketch = self._on_all_rows(sketch)
            share = self.samples.validation.share(sketch, _ACCEPTED)
            if share >= _ACCEPTED or self._is_full(sketch):
                break
        return sketch, share

    def _grown(self, sketch: Sketch, is_thorough: bool) -> tuple[Sketch, float]:
        """With more landmarks, until the samples show that there are enough."""
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            share = self.samples.validation.share(sketch, _WORTH_A_PASS, is_thorough)
            if share >= _WORTH_A_PASS or self._is_full(sketch) or not rounds_left:
                break
            landmarks = self._more_landmarks(sketch, 1 - share)
            if landmarks is None:
                break
            sketch = self._on_sample(landmarks, sketch)
        return sketch, share

    def _is_full(self, sketch: Sketch) -> bool:
        return sketch.span.n_landmarks >= 0.98 * min(self.request.most, self.rows.n_rows)

    def _more_landmarks(self, sketch: Sketch, shortfall: float) -> Array | None:
        """Landmarks to try in place of the sketch's; None if the samples cannot suggest any."""
        request, samples, known = self.request, self.samples, sketch.span.landmarks
        sample = samples.validation.sample
        missed = sample.shares * samples.validation.missed(sketch.span)
        if not samples.strata and missed.sum() > 2 * sketch.total_variance:
            return None  # one sample has met a far row, whose true weight only a pass can tell
        needed, n_known = self._predicted_count(sketch, shortfall), known.shape[0]
        count = min(needed, 8 * n_known, request.most)
        require_room(count, 3, "landmarks", "Use a smaller gamma, or set n_landmarks.")
        is_rare = missed > missed.sum() / 50
        if samples.strata:
            is_rare[-len(samples.strata[-1].sample) :] = True
        if missed[is_rare].sum() > missed.sum() / 2:
            missed = missed * is_rare
        elif request.gives_up_early and needed > 3 * request.most:
            return None
        elif (landmarks := self._by_method(known, count)).shape[0] > n_known or count == n_known:
            samples.enlarge_for(sketch)
            return landmarks
        # What is missing is too rare for a fresh sample, so rows are drawn by what is missed.
        missed[missed < 1e-3 * missed.mean()] = 0
        drawn = draw_by_weight(missed, max(count - n_known, 1), self.rng)
        return stack(known, sample.rows[drawn]) if len(drawn) else None

    def _predicted_count(self, sketch: Sketch, shortfall: float) -> int:
        """How many landmarks should reach the aim. Moving those that there are may be enough."""
        count = sketch.span.n_landmarks
        n_steps = 0 if self.has_moved else self._placement_effort(sketch, count)[1]
        excess = shortfall / (1 + n_steps) ** _PLACEMENT_DECAY / (1 - _AIM)
        return int(np.ceil(count * max(1.05 * excess ** (1 / _DECAY), 1 if n_steps else 1.25)))

    def _by_method(self, known: Array, count: int) -> Array:
        """A few more landmarks join those that were moved or added; many more start afresh."""
        n_known, n_chosen = known.shape[0], 0 if self.chosen is None else self.chosen.shape[0]
        if self.samples.strata or (self.has_moved and count < 2 * n_known):
            return stack(known, self._chosen(n_chosen + count - n_known)[n_chosen:])
        return self._chosen(count)

    def _chosen(self, count: int) -> Array:
        if self.chosen is None or count > self.chosen.shape[0]:
            kernel, method, is_many = self.request.kernel, self.request.method, count > 128
            self.chosen = choose_landmarks(
                self.rows, kernel, count, self.rng, method, self.chosen, follows_density=is_many
            )
        return self.chosen

    def _on_sample(self, landmarks: Array, previous: Sketch | None) -> Sketch:
        """The components of the training sample on these landmarks, once they have been moved."""
        request, n_jobs = self.request, self.rows.n_jobs
        if previous:
            n_rows, n_steps = self._placement_effort(previous, landmarks.shape[0])
            if n_steps:
                self.has_moved = True
                sample = self.samples.drawn(n_rows)
                landmarks = moved_landmarks(landmarks, previous, sample, n_steps, n_jobs)
        span = LandmarkSpan.of(request.kernel, landmarks, self.dtype)
        # A fraction of the variance may need any number of components.
        if not previous or isinstance(request.wanted, float) or span.rank <= 3 * previous.n_axes:
            sketch = Sketch.blank(request.wanted, request.center, span)
        else:
            sketch = previous.moved_to(span)
            sketch = sketch.with_directions(self.samples.validation.outside_axes(sketch)[1])
        sketch = self.samples.trained(sketch)
        # Components may be faint only because there are far too few landmarks as yet.
        is_rough = sketch.moments.missed > sketch.moments.mean_square / 2
        return sketch if is_rough else sketch.require_precision()

    def _on_all_rows(self, start: Sketch) -> Sketch:
        """Passes over the table, until another would change little. One is usually enough."""
        for _ in range(_MOST_PASSES):
            sample = self.samples.validation.sample
            usual = sample.quantile(start.squared_distances(sample.rows), 1 - _DISTANT_SHARE)
            rounding = 100 * float(np.finfo(self.dtype).eps) * start.moments.mean_square
            rule = DistantRule(1.001 * usual + rounding, self.rng.random())
            sketch, stratum = refined_with_distant_rows(start, self.rows, rule)
            sketch.require_precision()
            overlooked = np.empty((0, 0))
            if stratum:
                self.samples.add(stratum)
                overlooked = self.samples.validation.overlooked_axes(sketch, len(sample))
            is_settled = sketch.last_gain < 0.01 and sketch.next_gain < _NEGLIGIBLE_GAIN
            if start.is_whole or (is_settled and not overlooked.size):
                break
            start = sketch.with_directions(overlooked) if overlooked.size else sketch
        return sketch

    def _placement_effort(self, sketch: Sketch, n_landmarks: int) -> tuple[int, int]:
        """On how many rows to move landmarks, and in how many steps: 0 if that does not pay.

        The more the landmarks miss of each row, the more rows it takes to show where they belong.
        """
        request, samples, validation = self.request, self.samples, self.samples.validation
        is_free = request.method == "kmeans" and not sparse.issparse(validation.sample.rows)
        can_move = is_free and isinstance(request.kernel, RBF) and not samples.strata
        if not (can_move and request.wanted and sketch.captured):
            return 0, 0
        missed = validation.sample.shares @ validation.missed(sketch.span)
        n_rows = max(int(300 * missed * sketch.n_components / sketch.captured), 1024)
        if n_rows > min(samples.affordable(n_rows), _PLACEMENT_VALUES // n_landmarks):
            return 0, 0
        fewest, most = _PLACEMENT_STEPS
        n_steps = int(_PLACEMENT_COST * self.rows.n_rows / n_rows)
        return n_rows, min(n_steps, fewest if self.has_moved else most) * (n_steps >= fewest)
