"""What the file of a `Tracker` holds."""

from kernspace.persistence.codecs import POSITIVE_COUNT, REAL, At, Floats, Number, Record, Tuple
from kernspace.persistence.model_file import ModelSchema
from kernspace.streaming.schema import ONLINE_SOLVER, buffer_codec
from kernspace.tracking.appearance import Appearance
from kernspace.tracking.track import TrackerState
from kernspace.tracking.views import Grid, Pose

_PIXELS = Number(-1e9, 1e9)
_POSE = Record("pose", Pose, x=_PIXELS, y=_PIXELS, scale=Number(1e-6, 1e6), angle=REAL)
_GRID = Record(
    "grid",
    Grid,
    width=Number(1, 1e9),
    height=Number(1, 1e9),
    n_rows=POSITIVE_COUNT,
    n_columns=POSITIVE_COUNT,
)
_SOLVER = ONLINE_SOLVER.apart(columns="features")
_APPEARANCE = Record(
    "appearance", Appearance, first=Floats("features"), target=_SOLVER, background=_SOLVER
)
_TRACK = Record(
    "track",
    TrackerState,
    grid=_GRID,
    appearance=_APPEARANCE,
    pose=_POSE,
    sure_pose=_POSE,
    checkpoint=At("familiar", Tuple(appearance=_APPEARANCE, pose=_POSE)),
    recent=Floats("features") | None,
    confidence=REAL,
    velocity=Tuple(x=_PIXELS, y=_PIXELS),
    waiting=buffer_codec("views", "features"),
    n_frames=POSITIVE_COUNT,
)

TRACKER = ModelSchema(
    "tracker",
    1,
    frame=At("_shape", Tuple(height=POSITIVE_COUNT, width=POSITIVE_COUNT)),
    track=At("_track", _TRACK),
)
