"""The plots. Rates start from zero, and whatever is slower than cuBLAS is red."""

import math
from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from .products import LARGE, NEAR, TYPES, large_square
from .results import Results, Row
from .style import INK, LOSS, OURS, THEIRS
from .wording import digits, ratio, shape

WIDTH = 9  # Inches, which is about the width of a rendered page.
SIDES = [2**power for power in range(8, 15)]


def colour(row: Row) -> str:
    return LOSS if row["ratio"] < 1 else OURS


def key(label: str, color: str, marker: str = "o", ls: Any = "", **look: Any) -> Line2D:
    return Line2D([], [], label=label, color=color, marker=marker, linestyle=ls, **look)


def add_legend(figure: Figure, *keys: Line2D) -> None:
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys))


def squares(results: Results, element: str) -> list[Row]:
    """From small to large, with the one pair of transposes that the section `sizes` has."""
    added = results.rows("sizes", type=element)
    known = results.rows("suite", group="square", type=element, op=added[0]["op"])
    return sorted(added + known, key=lambda row: row["m"])


def draw_squares(axes: Axes, rows: list[Row]) -> None:
    sides = [row["m"] for row in rows]
    axes.plot(sides, [row["cublas_tflops"] for row in rows], "s--", color=THEIRS)
    axes.plot(sides, [row["tflops"] for row in rows], "o-", color=OURS)
    along_top = axes.get_xaxis_transform()
    for row in rows:
        text = axes.text(row["m"], 0.93, ratio(row["ratio"]), transform=along_top, ha="center")
        text.set(color=colour(row), fontsize=8)
    axes.set_title(f"{rows[0]['type']}, {rows[0]['op']}")
    axes.set_xscale("log", base=2)
    axes.set_xlim(SIDES[0] / 1.5, SIDES[-1] * 1.5)
    axes.set_xticks(SIDES, [str(side) if side < 1024 else f"{side // 1024}K" for side in SIDES])
    axes.set_ylim(0, 1.2 * max(max(row["tflops"], row["cublas_tflops"]) for row in rows))
    axes.locator_params("y", nbins=4)
    axes.tick_params(labelsize=9)


def sizes(results: Results) -> Figure:
    figure = Figure((WIDTH, 6.6))
    for place, element in enumerate(TYPES, 1):
        draw_squares(figure.add_subplot(3, 3, place), squares(results, element))
    figure.supylabel("TFLOP/s")
    figure.supxlabel(
        "m = n = k (K is 1024). Above each size is matmill's rate over cuBLAS's, red if under 1."
    )
    add_legend(figure, key("matmill", OURS, "o", "-"), key("cuBLAS", THEIRS, "s", "--"))
    return figure


def draw_errors(axes: Axes, ours: dict[str, Row], theirs: dict[str, str]) -> None:
    """`theirs` labels cuBLAS's point in some of those rows. A pair's labels point away from it."""

    def label(text: str, place: tuple[float, float], color: str, left: bool) -> None:
        note = axes.annotate(text, place, (-8 if left else 8, 0), textcoords="offset points")
        note.set(color=color, ha="right" if left else "left", va="center")

    for name, row in ours.items():
        left = row["error"] <= row["cublas_error"]
        place = (row["error"], row["tflops"])
        axes.plot(*place, "o", color=colour(row), markersize=6)
        label(name, place, colour(row), left)
        if name in theirs:
            place = (row["cublas_error"], row["cublas_tflops"])
            axes.plot(*place, "s", color=THEIRS, markersize=9, fillstyle="none", mew=1.5)
            label(theirs[name], place, INK, not left)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:.0e}")
    axes.xaxis.set_minor_formatter("")
    errors = [row[field] for row in ours.values() for field in ("error", "cublas_error")]
    # Whole powers of ten, with room for the labels.
    low, high = math.floor(math.log10(min(errors) / 3)), math.ceil(math.log10(max(errors) * 5))
    axes.set_xlim(10.0**low, 10.0**high)
    axes.set_ylim(0, 1.15 * axes.get_ylim()[1])
    axes.grid()


def errors(results: Results) -> Figure:
    figure = Figure((WIDTH, 3.8))
    for place, element in enumerate(("f32", "f64"), 1):
        ours = {"auto": large_square(results, element)}
        ours["strict"] = results.row("errors", type=element)
        theirs = {"strict": "cuBLAS", "tf32": "cuBLAS\ntf32"}
        if element == "f32":
            ours["tf32"] = large_square(results, "tf32")
        axes = figure.add_subplot(1, 2, place, title=f"{element}, {LARGE} x {LARGE} x {LARGE}")
        draw_errors(axes, ours, theirs)
    figure.supylabel("TFLOP/s")
    figure.supxlabel("relative Frobenius error on normal data; up and to the left is better")
    hollow = key("cuBLAS", THEIRS, "s", fillstyle="none")
    add_legend(figure, key("matmill", OURS), key("matmill, slower than cuBLAS", LOSS), hollow)
    return figure


def ladder(results: Results) -> Figure:
    figure = Figure((WIDTH, 3))
    for place, element in enumerate(("f32", "bf16"), 1):
        rows = results.rows("ladder", type=element)
        axes = figure.add_subplot(1, 2, place, title=f"{element}, {shape(rows[0])}")
        rates = [*(row["tflops"] for row in rows), rows[0]["cublas_tflops"]]
        labels = [*(row["kernel"] for row in rows), "cuBLAS"]
        bars = axes.barh(labels, rates, 0.7, color=[*map(colour, rows), THEIRS])
        axes.bar_label(bars, list(map(digits, rates)), padding=3)
        axes.set(xlabel="TFLOP/s", xlim=(0, 1.15 * max(rates)))
        axes.invert_yaxis()
    return figure


def random_shapes(results: Results) -> Figure:
    figure = Figure((WIDTH, 3.8))
    axes = figure.add_subplot(xscale="log", yscale="log")
    for group, marker in {"aligned": "o", "drawn": "x"}.items():
        for color in (OURS, LOSS):
            rows = [row for row in results.rows("random", group=group) if colour(row) == color]
            times = [row["seconds"] * row["ratio"] for row in rows]
            axes.plot(times, [row["ratio"] for row in rows], marker, color=color)
    axes.axhline(1, color=INK, linewidth=1)
    axes.axhline(NEAR, color=INK, linewidth=0.7, linestyle=":")
    low, high = axes.get_ylim()
    ticks = [0.1, 0.2, 0.3, 0.5, 0.7, NEAR, 1, 1.5, 2, 3, 5, 10, 20, 50]
    axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set(
        ylim=(min(low, 0.5), high), xlabel="cuBLAS's time", ylabel="matmill's rate over cuBLAS's"
    )
    axes.xaxis.set_major_formatter(EngFormatter("s"))
    axes.minorticks_off()
    add_legend(figure, key("aligned sizes", INK), key("sizes as drawn", INK, "x"))
    return figure


PLOTS: dict[str, Callable[[Results], Figure]] = {
    "sizes": sizes,
    "errors": errors,
    "ladder": ladder,
    "random": random_shapes,
}
