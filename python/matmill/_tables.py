"""Results as pandas' tables, for labels=True."""

import importlib
from typing import Any

import numpy as np

from matmill._labels import Axis, index_of


def of_matrix(entries: Any, axes: list[Axis | None]) -> Any:
    """`axes` are those that the result has."""
    pandas = importlib.import_module("pandas")
    kind = (None, pandas.Series, pandas.DataFrame)[len(axes)]
    return kind(entries, *map(index_of, axes), copy=False) if kind else entries


def of_selection(parts: tuple[Any, ...], axes: list[Axis | None]) -> Any:
    """With the columns of a selection's CSV. `parts` are what top_k or a threshold returns."""
    pandas = importlib.import_module("pandas")
    if len(parts) == 2:
        values, cols = np.atleast_2d(*parts)
        found = cols >= 0
        parts = np.nonzero(found)[0], cols[found], values[found]
    table = pandas.DataFrame(dict(zip(("row", "col", "value"), parts, strict=True)))
    for name, axis in zip(("row", "col"), axes, strict=True):
        if (index := index_of(axis)) is not None:
            table[f"{name}_label"] = pandas.Index(index).take(table[name])
    return table
