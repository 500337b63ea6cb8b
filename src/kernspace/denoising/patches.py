"""Denoising an image with local subspaces of its own patches."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kernspace.core.eigen import leading_eigenpairs
from kernspace.core.groups import GroupMoments, members
from kernspace.core.splits import even_spans
from kernspace.core.subspace_map import SubspaceMap, first_winners, lattice
from kernspace.core.threads import parallel_map
from kernspace.denoising.cleaner import within_noise
from kernspace.denoising.linear_model import signal_variances
from kernspace.denoising.overlaps import by_tiles, overlap_added

_MOST_UNITS, _RANK, _EPOCHS = 32, 8, 3
_EPOCH_PATCHES, _FINAL_PATCHES = 11, 3000  # for each unit: for each value of a patch, and in all
_SIDE_PER_UNIT = 12  # patches along the side of a square image
_PATCH_VALUES, _WIDEST_PATCH = 110, 7  # the second pass gains most with patches of another size
_TEXTURE_AXES, _TEXTURE_FLOOR = 12, 8.0  # the floor is a squared score that noise rarely reaches
_TILE = 160
_BLOCK_PATCHES = 1024
_SINGLE_PRECISION_RANGE = 500  # in units of noise; past it, float32 squares lose the noise


@dataclass(frozen=True, eq=False)
class LikeliestUnit:
    """Finds the unit of a map under which a patch is likeliest, in units of noise.

    Distance from the subspace alone would hand flat patches to whichever unit fits their noise.
    """

    softened: SubspaceMap
    """With each direction shortened, so that the distance along it still counts a little."""
    thickness: np.ndarray
    """Each unit's variance off its subspace."""
    penalties: np.ndarray

    @classmethod
    def of(cls, units: SubspaceMap, moments: GroupMoments, precision: np.dtype) -> "LikeliestUnit":
        others = units.means.shape[1] - units.rank
        totals = np.trace(moments.covariances(), axis1=1, axis2=2)
        thickness = np.maximum((totals - units.variances.sum(axis=1)) / others, 1.0)[:, None]
        variances = np.maximum(units.variances, thickness)
        directions = units.directions * np.sqrt(1 - thickness / variances)[:, :, None]
        volumes = np.log(variances).sum(axis=1) + others * np.log(thickness[:, 0])
        penalties = volumes - 2 * np.log(moments.weights + 1e-100)
        means, directions, thickness, penalties = (
            x.astype(precision) for x in (units.means, directions, thickness[:, 0], penalties)
        )
        return cls(SubspaceMap(means, directions, variances), thickness, penalties)

    def __call__(self, patches: np.ndarray, n_jobs: int | None = 1) -> np.ndarray:
        def likeliest(span: slice) -> np.ndarray:
            costs = self.softened.errors(patches[span])
            costs /= self.thickness
            costs += self.penalties
            return costs.argmin(axis=1).astype(np.uint8)

        spans = even_spans(len(patches), _BLOCK_PATCHES)
        return np.concatenate(parallel_map(likeliest, spans, n_jobs))


@dataclass(frozen=True, eq=False)
class PatchFilter:
    """For each unit, the linear filter that shrinks every direction by its share of noise."""

    unit_of: LikeliestUnit
    means: np.ndarray
    removals: np.ndarray
    """Units x values x values: from a centred patch to the move that cleans it."""
    weights: np.ndarray
    """A unit that lets less noise through has more say where patches overlap."""

    @classmethod
    def learn(
        cls, patches: np.ndarray, count: int, rng: np.random.Generator, n_jobs: int | None
    ) -> "PatchFilter":
        """`count` units, from shuffled patches whose noise has variance 1."""
        size = patches.shape[1]
        few = patches[: _EPOCH_PATCHES * size * count]
        won = first_winners(_textures(few[: len(few) // 4 + 1]), lattice((1, count)), rng)
        units, rank = None, min(_RANK, size // 2)
        for epoch in range(_EPOCHS):
            moments = GroupMoments.of(few[: len(won)], won, count).filled()
            units = SubspaceMap.of(moments, rank, units, n_jobs=1)
            unit_of = LikeliestUnit.of(units, moments, patches.dtype)
            won = unit_of(few if epoch < _EPOCHS - 1 else patches, n_jobs)
        moments = GroupMoments.of(patches, won, count).filled()
        whole = SubspaceMap.of(moments, size, n_jobs=n_jobs)
        ratios = size / np.maximum(moments.weights, 1)[:, None]
        signal = signal_variances(whole.variances, 1.0, ratios)
        gains = signal / (signal + 1)
        removals = (whole.directions.mT * gains[:, None]) @ whole.directions - np.eye(size)
        parts = whole.means, removals, (1 + np.vecdot(gains, gains)) ** -0.5
        return cls(unit_of, *(part.astype(patches.dtype) for part in parts))

    def moves(self, tile: np.ndarray, side: int, stride: int) -> np.ndarray:
        """How far to move each pixel: the weighted mean over the patches that cover it."""
        windows = patch_grid(tile, side)[::stride, ::stride]
        down, across = windows.shape[:2]
        patches = np.ascontiguousarray(windows).reshape(down * across, -1)
        won = self.unit_of(patches)
        for unit, positions in members(won):
            moves = (patches[positions] - self.means[unit]) @ self.removals[unit]
            patches[positions] = within_noise(moves, 1.0) * self.weights[unit]

        weights = self.weights[won].reshape(down, across, 1, 1, 1)
        cover = assembled(np.broadcast_to(weights, (down, across, side, side, 1)), stride)
        return assembled(patches.reshape(windows.shape), stride) / cover


def _textures(patches: np.ndarray) -> np.ndarray:
    """How strongly each patch varies along the main axes, whatever its brightness and sign.

    Grouping by the patches themselves would spend the units on shades of grey.
    """
    details = patches - patches.mean(axis=1, keepdims=True)
    _, axes = leading_eigenpairs(details.T @ details, _TEXTURE_AXES)
    return np.log((details @ axes) ** 2 + _TEXTURE_FLOOR)


def in_enough_precision(values: np.ndarray) -> np.ndarray:
    """Centred values in units of noise, as float32 if that will do."""
    is_wide = np.ptp(values) > _SINGLE_PRECISION_RANGE
    return values.astype(np.float64 if is_wide else np.float32, copy=False)


def assembled(patches: np.ndarray, stride: int) -> np.ndarray:
    """The sum of a grid of patches, each in its place: first down, then across."""
    columns = overlap_added(patches.swapaxes(1, 2), stride)
    return overlap_added(np.moveaxis(columns, 0, 2), stride).swapaxes(0, 1)


def patch_grid(image: np.ndarray, side: int) -> np.ndarray:
    """A view of shape (down, across, side, side, channels)."""
    return np.moveaxis(sliding_window_view(image, (side, side), axis=(0, 1)), 2, -1)


def random_patches(
    image: np.ndarray, side: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Up to `count` patches in random order, of shape (patches, side, side, channels)."""
    (height, width), channels = np.array(image.shape[:2]) - side + 1, image.shape[2]
    places = rng.choice(height * width, min(count, height * width), replace=False)
    # Each line of a patch is taken as one item, which is several times as quick.
    lines = sliding_window_view(np.ravel(image), side * channels)[::channels]
    lines = lines.view(f"V{lines[0].nbytes}")[:, 0]
    starts = places + places // width * (side - 1)
    patches = lines[starts[:, None] + image.shape[1] * np.arange(side)]
    return patches.view(image.dtype).reshape(len(places), side, side, channels)


def local_subspace_moves(
    image: np.ndarray, stride: int, rng: np.random.Generator, n_jobs: int | None
) -> np.ndarray:
    """How far to move each value of an image (height, width, channels) with unit white noise."""
    side = min(
        _WIDEST_PATCH, int(np.sqrt(_PATCH_VALUES / image.shape[2])), min(image.shape[:2]) // 4
    )
    stride = min(stride, side)
    # Learning takes no longer than cleaning does: fewer patches get fewer units.
    affordable = min(np.sqrt(image[..., 0].size) / _SIDE_PER_UNIT, _MOST_UNITS)
    n_units = max(int(affordable / stride), 1)
    sample = random_patches(image, side, _FINAL_PATCHES * n_units, rng)
    patch_filter = PatchFilter.learn(sample.reshape(len(sample), -1), n_units, rng, n_jobs)
    del sample

    def moves(tile: np.ndarray) -> np.ndarray:
        short = [(0, -(length - side) % stride) for length in tile.shape[:2]]
        return patch_filter.moves(np.pad(tile, [*short, (0, 0)], "reflect"), side, stride)

    return by_tiles(moves, [image], _TILE, side - 1, n_jobs)
