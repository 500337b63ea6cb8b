"""What the file of a `Tracker` holds."""

from kernspace.persistence.codecs import (
    COUNT,
    FRACTION,
    POSITIVE_COUNT,
    At,
    Converted,
    Floats,
    Number,
    Record,
    Tuple,
)
from kernspace.persistence.model_file import ModelSchema
from kernspace.streaming.schema import ONLINE_SOLVER
from kernspace.tracking.appearance import Appearance, ScoreLevels
from kernspace.tracking.checkpoints import Checkpoint, Checkpoints
from kernspace.tracking.colours import N_COLOURS, ColourModel
from kernspace.tracking.confidence import MatchHistory
from kernspace.tracking.grid import Grid, Pose
from kernspace.tracking.motion import Motion
from kernspace.tracking.state import TrackerState
from kernspace.tracking.subspaces import BACKGROUND_VIEWS, PendingViews, SubspacePair

_PIXELS, _FACTOR, _ANGLE = Number(-1e9, 1e9), Number(1e-6, 1e6), Number(-1e9, 1e9)
_POSE = Record("pose", Pose, x=_PIXELS, y=_PIXELS, scale=_FACTOR, angle=_ANGLE, stretch=_FACTOR)
_GRID = Record(
    "grid",
    Grid,
    width=Number(1, 1e9),
    height=Number(1, 1e9),
    n_rows=POSITIVE_COUNT,
    n_columns=POSITIVE_COUNT,
)
_MOTION = Record(
    "motion",
    Motion,
    pose=_POSE,
    velocity=Converted(
        Tuple(x=_PIXELS, y=_PIXELS), lambda step: (step.real, step.imag), lambda xy: complex(*xy)
    ),
    spin=_ANGLE,
    error=FRACTION,
    extra_spread=Number(0, 10),
)

_SOLVER, _VIEW = ONLINE_SOLVER.apart(columns="features"), Floats("features")
_HISTOGRAM, _SCORE = Floats(N_COLOURS), Number(-10, 10)
_COLOURS = Record(
    "colours", ColourModel, first=_HISTOGRAM, target=_HISTOGRAM, background=_HISTOGRAM
)
_APPEARANCE = Record(
    "appearance",
    Appearance,
    subspaces=Record("subspace_pair", SubspacePair, target=_SOLVER, background=_SOLVER),
    first=_VIEW,
    mean=_VIEW,
    recent=_VIEW,
    colours=_COLOURS | None,
    levels=Record("score_levels", ScoreLevels, target=_SCORE, background=_SCORE),
)
_CHECKPOINT = Record(
    "checkpoint", Checkpoint, appearance=_APPEARANCE, pose=_POSE, frame=POSITIVE_COUNT
)
_PENDING = Record(
    "pending_views",
    PendingViews,
    views=Floats("pending", 1 + BACKGROUND_VIEWS, "features"),
    weights=Floats("pending"),
)
_TRACK = Record(
    "track",
    TrackerState,
    grid=_GRID,
    appearance=_APPEARANCE,
    motion=_MOTION,
    checkpoints=Record(
        "checkpoints",
        Checkpoints,
        first=_CHECKPOINT,
        older=_CHECKPOINT,
        newer=_CHECKPOINT,
        before_loss=_CHECKPOINT | None,
    ),
    history=Record("match_history", MatchHistory, mean=Number(-1e3, 1e3), deviation=Number(0, 1e3)),
    pending=_PENDING | None,
    confidence=FRACTION,
    n_frames=POSITIVE_COUNT,
    n_missed=COUNT,
)

TRACKER = ModelSchema(
    "tracker",
    1,
    frame=At("_shape", Tuple(height=POSITIVE_COUNT, width=POSITIVE_COUNT)),
    track=At("_track", _TRACK),
)
