"""The look of the plots, and their form as files."""

import io
import re
from collections.abc import Callable
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from .results import Results

# The background is the page's, so each colour stands out from both white and near-black.
INK = "#727c87"
OURS = "#2a7de1"
THEIRS = "#8a919a"
LOSS = "#dd4b39"

SETTINGS: dict[Any, Any] = {
    **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor", "grid.color"], INK),
    **dict.fromkeys(["xtick.color", "ytick.color"], INK),
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "figure.constrained_layout.hspace": 0.06,
    "figure.constrained_layout.use": True,
    "figure.labelsize": 10,
    "font.sans-serif": [
        "DejaVu Sans"
    ],  # It comes with matplotlib, so every machine lays out alike.
    "font.size": 10,
    "grid.alpha": 0.2,
    "legend.frameon": False,
    "lines.markersize": 4,
    "savefig.transparent": True,
    "svg.fonttype": "none",
    "svg.hashsalt": "matmill",
}


def svg(draw: Callable[[Results], Figure], results: Results) -> str:
    """The same results give the same bytes."""
    out = io.StringIO()
    with matplotlib.style.context(["default", SETTINGS]):
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        draw(results).savefig(out, format="svg", metadata=metadata)
    # Coordinates need no more than hundredths of a point.
    text = re.sub(r"<[^>]*>", lambda tag: re.sub(r"(\.\d\d)\d+", r"\1", tag[0]), out.getvalue())
    return re.sub(r"(?m)^ +| +$", "", text)
