"""The public tracker."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from kernspace.core.threads import serial_blas
from kernspace.persistence.saveable import Saveable
from kernspace.tracking.boxes import Box
from kernspace.tracking.checks import checked_box, checked_frame
from kernspace.tracking.grid import Grid, Pose
from kernspace.tracking.schema import TRACKER
from kernspace.tracking.state import TrackerState
from kernspace.tracking.views import SearchWindow, VideoFrame


class Sighting(NamedTuple):
    """The result of `Tracker.update` for one frame.

    Attributes
    ----------
    box : Box
        (x, y, w, h) in pixels, counted from 0. While the object is lost, the last box that held it.
    confidence : float
        An estimate of the probability that the box is on the object. It is 0 while that is lost.
    lost : bool
        Whether the object was nowhere to be seen.

    Examples
    --------
    >>> import numpy as np
    >>> from kernspace import Tracker
    >>> frame = np.zeros((120, 160))
    >>> frame[40:70, 50:80] = 1
    >>> sighting = Tracker(frame, (50, 40, 30, 30)).update(np.zeros((120, 160)))
    >>> sighting.lost, sighting.box
    (True, Box(x=50.0, y=40.0, w=30.0, h=30.0))
    """

    box: Box
    confidence: float
    lost: bool


class Tracker(Saveable):
    """Follow one object through a video, from a box around it in the first frame.

    Two kernel subspaces are learned as the video plays, one of the object and one of its
    surroundings, together with the colours of each. The box moves, grows and stretches to where
    the object's model most exceeds the other. A poor match widens the search and slows the
    learning. While the object is lost, nothing is learned and the whole frame is searched until
    it returns.

    Parameters
    ----------
    frame : array of shape (height, width) or (height, width, channels)
        Colour, grey or thermal, of any numeric type and range. An alpha channel is ignored.
    box : (x, y, w, h)
        The object's top-left corner, counted from 0, and its size, in pixels. Its centre must be
        in the frame, and each side at least 4 pixels.

    Attributes
    ----------
    box : Box
        Where the object was last seen.
    n_samples_seen_ : int
        How many frames the tracker has been shown, the first included.

    References
    ----------
    Y. Washizawa, "Adaptive subset kernel principal component analysis for time-varying
    patterns", IEEE Transactions on Neural Networks and Learning Systems 23(12), 2012.

    Examples
    --------
    >>> import numpy as np
    >>> frame = np.zeros((120, 160))
    >>> frame[40:70, 50:80] = 1
    >>> tracker = Tracker(frame, (50, 40, 30, 30))
    >>> box, confidence, lost = tracker.update(np.roll(frame, 6, axis=1))
    >>> round(box.x), round(box.y), lost
    (56, 40, False)
    """

    _schema = TRACKER

    def __init__(self, frame: ArrayLike, box: ArrayLike) -> None:
        first = VideoFrame(checked_frame(frame))
        self._shape = first.shape
        box = checked_box(box, self._shape)
        grid, pose = Grid.of(box), Pose(box.x + box.w / 2, box.y + box.h / 2)
        if not np.ptp(SearchWindow(first, grid, pose).image, axis=(1, 2)).any():
            raise ValueError("The box holds one flat colour, so there is nothing in it to follow.")
        with serial_blas:
            self._track = TrackerState.start(grid, first, pose)

    @property
    def box(self) -> Box:
        """Where the object was last seen."""
        return self._track.grid.box(self._track.motion.pose)

    @property
    def n_samples_seen_(self) -> int:
        """How many frames it has been shown, the first included."""
        return self._track.n_frames

    def update(self, frame: ArrayLike) -> Sighting:
        """Find the object in the next frame, and learn how it looks there.

        Parameters
        ----------
        frame : array of shape (height, width) or (height, width, channels)
            Of the same height and width as the first frame.

        Returns
        -------
        Sighting
            A named tuple of `box`, `confidence` and `lost`.

        Raises
        ------
        ValueError
            If the frame has another size, or a NaN or infinity where the tracker looks. The
            tracker is then unchanged.
        """
        checked = VideoFrame(checked_frame(frame, self._shape))
        with serial_blas:
            self._track = track = self._track.advanced(checked)
        return Sighting(self.box, track.confidence, track.is_lost)

    @classmethod
    def _unfitted(cls, params: Mapping[str, Any]) -> Self:
        return cls.__new__(cls)  # it has no parameters, and the constructor would start a track
