"""matplotlib figures as SVG whose text stays text."""

import io
import re
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

WIDTH = 7.6
BLUE, RED, GREEN, GREY, INK = "#1f5fa8", "#b3261e", "#12733a", "#666666", "#222222"
COLOURS = {"better": GREEN, "worse": RED, "equivalent": BLUE, "inconclusive": GREY}
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fineweb_lab",
    "text.parse_math": False,
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def svg(
    draw: Callable[[Any], None],
    height: float,
    box: tuple[float, float, float, float] | None = None,
    width: float = WIDTH,
) -> str:
    """`box` fixes the axes' left, bottom, width and height, which also saves the layout's time."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The browser has the glyphs that matplotlib lacks.
        figure, text = Figure((width, height), layout=None if box else "constrained"), io.StringIO()
        draw(figure.add_axes(box) if box else figure.subplots())
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format"))
        )
    return "<svg" + re.sub(r"[\x00-\x08\x0b-\x1f]", " ", text.getvalue().partition("<svg")[2])


def short(name: str, most: int = 36) -> str:
    return name if len(name) <= most else name[: most - 1] + "…"


def signal_axis(axes: Any, edges: list[float], is_logarithmic: bool) -> None:
    """Lay a histogram's edges evenly over the whole axis."""
    import numpy as np
    from matplotlib import ticker

    if is_logarithmic:
        axes.set_xscale("function", functions=(np.log1p, np.expm1))
        decades, is_short = range(int(np.log10(edges[-1])) + 1), edges[-1] < 5000 * (edges[0] + 1)
        axes.set_xticks([0, *(k * 10**n for n in decades for k in ((1, 3) if is_short else (1,)))])
        axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
    elif edges[1] - edges[0] == 1:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlim(edges[0], edges[-1])
