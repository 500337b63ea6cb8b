"""What the file of a `StreamingKernelPCA` holds, and the parts that other streams share."""

from kernspace.persistence.codecs import (
    COUNT,
    FLAG,
    POSITIVE_COUNT,
    SEED,
    At,
    Codec,
    Converted,
    Floats,
    Record,
    Tuple,
)
from kernspace.persistence.core_schema import (
    BASIS,
    COMPONENT_COUNT,
    HALF_LIFE,
    INCREMENTAL,
    MOMENTS,
    RECIPE,
    SCALER,
)
from kernspace.persistence.model_file import ModelSchema
from kernspace.streaming.buffer import EMPTY, Stream
from kernspace.streaming.rescaling import SAMPLE_ROWS, Reservoir, SettledScale
from kernspace.streaming.settling import SettlingLearner
from kernspace.streaming.solver import OnlinePlan, OnlineSolver

RESERVOIR = Record(
    "reservoir", Reservoir, rows=Floats(SAMPLE_ROWS, "columns"), keys=Floats(SAMPLE_ROWS)
)
_SETTLED_SCALE = Record(
    "settled_scale", SettledScale, deviations=Floats("columns"), reservoir=RESERVOIR
)


def buffer_codec(*row_axes: str | int) -> Codec:
    """Waiting rows as one array, or None if there are none."""
    return Converted(
        Floats("waiting", *row_axes).apart("waiting") | None,
        lambda buffer: buffer.joined() if buffer.n_rows else None,
        lambda rows: EMPTY if rows is None else EMPTY.with_rows(rows),
    )


def stream_codec(learner: Codec, row_axis: str) -> Codec:
    return Record("stream", Stream, learner=learner, waiting=buffer_codec(row_axis))


def settling_stream_codec(plan: Codec, solver: Codec) -> Codec:
    first_rows = Tuple(rows=Floats("first_rows", "columns"), weights=Floats("first_rows"))
    learner = Record(
        "settling_learner",
        SettlingLearner,
        kernel_settings=At("recipe", RECIPE),
        plan=plan,
        scaler=SCALER,
        solver=solver | None,
        n_seen=COUNT,
        first_rows=first_rows | None,
        n_inherited=COUNT,
        settled=_SETTLED_SCALE | None,
        had_spread=FLAG,
    )
    return At("_stream", stream_codec(learner, "columns"))


ONLINE_PLAN = Record(
    "online_plan",
    OnlinePlan,
    n_components=COMPONENT_COUNT,
    n_landmarks=POSITIVE_COUNT,
    half_life=HALF_LIFE,
    center=FLAG,
    seed=SEED,
    n_neighbours=POSITIVE_COUNT,
)

ONLINE_SOLVER = Record(
    "online_solver",
    OnlineSolver,
    plan=ONLINE_PLAN,
    basis=BASIS,
    moments=MOMENTS,
    ages=Floats("landmarks"),
    axes=Floats("rank", "axes"),
    variances=Floats("axes"),
    n_blocks=COUNT,
).apart("landmarks", "rank", "axes")

STREAMING_KERNEL_PCA = ModelSchema(
    "streaming_kernel_pca",
    1,
    **INCREMENTAL,
    stream=settling_stream_codec(ONLINE_PLAN, ONLINE_SOLVER),
)
