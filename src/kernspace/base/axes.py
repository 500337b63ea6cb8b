"""What all figures share."""

from matplotlib.axes import Axes


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # picks a window system, which files do not need

        _, ax = pyplot.subplots(layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: object) -> str:
    """A user's text, safe from being read as mathtext."""
    return str(text).replace("$", r"\$")
