"""matplotlib figures as SVG whose text stays text."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from fineweb_lab.reporting.colours import INK, PAPER

WIDTH, NARROW = 7.6, 3.8
"""In inches. A phone gets a drawing of its own, since one that is shrunk cannot be read."""
LABEL_CHARACTERS = 36
"""In a line of the narrow drawing."""
LINE_HEIGHT = 0.2
Margins = tuple[float, float, float, float]
"""Left, bottom, right and top, in inches."""
_STYLE: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    **dict.fromkeys(("figure.facecolor", "axes.facecolor"), PAPER),
    **dict.fromkeys(("text.color", "axes.edgecolor", "axes.labelcolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), INK),
}


@dataclass(frozen=True)
class Drawing:
    wide: str
    narrow: str


def svg(draw: Callable[[Any], None], height: float, margins: Margins | None = None) -> Drawing:
    """Fixed `margins` save the layout's time, and let a page lay things over the axes."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    def at(size: float) -> str:
        figure.set_size_inches(size, height)
        if margins:
            left, bottom, right, top = margins
            figure.subplots_adjust(left / size, bottom / height, 1 - right / size, 1 - top / height)
        mpl.rcParams["svg.hashsalt"], text = str(size), io.StringIO()
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format"))
        )
        body = re.sub(r'(?<=<g) id="\w+"', "", text.getvalue().partition("<svg")[2])
        return "<svg" + re.sub(r"[\x00-\x08\x0b-\x1f]", " ", body)

    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The browser has the glyphs that matplotlib lacks.
        figure = Figure(layout=None if margins else "constrained")
        draw(figure.subplots())
        return Drawing(at(WIDTH), at(NARROW))


def wrapped(label: str) -> str:
    """Break a label into lines. None is cut short, since a sweep's names differ at their ends."""
    pieces = re.split(r"(?<=[=/])", label) if len(label) > LABEL_CHARACTERS else [label]
    return "\n".join(line for piece in pieces for line in textwrap.wrap(piece, LABEL_CHARACTERS))


def height_of(labels: Sequence[str]) -> float:
    return LINE_HEIGHT * sum(wrapped(label).count("\n") + 1 for label in labels)


def legend(axes: Any, marks: Sequence[Any], names: Sequence[str]) -> None:
    """Put it below the axes, where it takes none of their width."""
    # The space keeps matplotlib from hiding a name that starts with an underscore.
    labels = [f" {wrapped(name)}" for name in names]
    axes.figure.legend(marks, labels, frameon=False, loc="outside lower left", labelspacing=0.3)


def signal_axis(axes: Any, name: str, edges: list[float], is_logarithmic: bool) -> None:
    """Lay a histogram's edges evenly over the whole axis."""
    import numpy as np
    from matplotlib import ticker

    if is_logarithmic:
        axes.set_xscale("function", functions=(np.log1p, np.expm1))
        decades, is_short = range(int(np.log10(edges[-1])) + 1), edges[-1] < 300 * (edges[0] + 1)
        axes.set_xticks([0, *(k * 10**n for n in decades for k in ((1, 3) if is_short else (1,)))])
        axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    else:
        is_whole = edges[1] - edges[0] == 1
        axes.xaxis.set_major_locator(
            ticker.MaxNLocator("auto", integer=is_whole, min_n_ticks=1, steps=[1, 2, 5, 10])
        )
    axes.set(xlim=(edges[0], edges[-1]), xlabel=name + " (log scale)" * is_logarithmic)
