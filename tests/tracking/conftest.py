import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, map_coordinates


class Scene:
    """A mottled object on a mottled background, drawn wherever a test plants it."""

    def __init__(self, height=120, width=160):
        self.rng = np.random.default_rng(0)
        self.background, self.object = self.texture(height, width), self.texture(48, 48)

    def texture(self, height, width):
        noise = gaussian_filter(self.rng.normal(size=(height, width, 3)), (3, 3, 0))
        return (128 + 45 * noise / noise.std()).clip(0, 255)

    def frame(self, box=None, angle=0.0, background=None):
        frame = (self.background if background is None else background).copy()
        if box is not None:
            x, y, w, h = box
            down, across = np.indices(frame.shape[:2]) + 0.5
            place = (across - x - w / 2 + 1j * (down - y - h / 2)) * np.exp(-1j * angle)
            u, v = place.real / w, place.imag / h
            inside = np.maximum(abs(u), abs(v)) < 0.5
            at = 47 * (np.array([v[inside], u[inside]]) + 0.5)
            for channel in range(3):
                frame[inside, channel] = map_coordinates(self.object[..., channel], at, order=1)
        return (frame + self.rng.normal(0, 2, frame.shape)).clip(0, 255).astype(np.uint8)

    def walk(self, n_frames):
        """Frames and true boxes of a steady move."""
        boxes = [(20 + 1.7 * step, 30 + 0.6 * step, 32, 36) for step in range(n_frames)]
        return [self.frame(box) for box in boxes], np.array(boxes)


@pytest.fixture
def scene():
    return Scene()


@pytest.fixture
def large_scene():
    return Scene(480, 640)
