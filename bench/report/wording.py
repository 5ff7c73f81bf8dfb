"""How figures, shapes and tables are written."""

import math
from collections.abc import Callable, Iterable, Sequence

from .results import Row


def digits(value: float) -> str:
    """Three significant digits, or all that come before the point, and never an exponent."""
    exponent = int(f"{value:.2e}".partition("e")[2])
    return f"{value:.{max(0, 2 - exponent)}f}"


def ratio(value: float) -> str:
    """A loss is never rounded up to a draw."""
    return f"{math.floor(1000 * value) / 1000:.3f}" if 0.995 <= value < 1 else f"{value:.2f}"


def percent(share: float) -> str:
    """Rounded down, so that 100% means all."""
    return f"{math.floor(round(100 * share, 6))}%"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{digits(seconds)} s"
    return f"{digits(1e3 * seconds)} ms" if seconds >= 1e-3 else f"{digits(1e6 * seconds)} us"


def memory(count: float) -> str:
    return f"{digits(count / 1e9)} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def span(rows: Iterable[Row], key: str, write: Callable[[float], str]) -> str:
    values = [row[key] for row in rows]
    return " to ".join(dict.fromkeys([write(min(values)), write(max(values))]))


def shape(row: Row) -> str:
    batch = f"{row['batch']} of " if row.get("batch", 1) > 1 else ""
    return f"{batch}{row['m']} x {row['n']} x {row['k']}"


def names(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def table(texts: Sequence[str], figures: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The columns of text come first, and then those of figures, which are set to the right."""
    rule = ["---"] * len(texts) + ["---:"] * len(figures)
    lines = [[*texts, *figures], rule, *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |".replace("|  ", "| ") for line in lines)
