"""The labels of an operand's axes, which must agree by the rule that the library has for files."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from matmill import _core


class Axis(NamedTuple):
    """The labels along one axis of an operand."""

    read: Callable[[], list[str]]
    pandas_index: Any = None  # A file has none.


def axis_of(index: Any) -> Axis:
    """A pandas Index, with its labels as to_csv writes them."""

    def read() -> list[str]:
        labels = index.to_flat_index() if index.nlevels > 1 else index.astype(str)
        missing = index.to_flat_index().isna()
        return ["" if gap else str(label) for label, gap in zip(labels, missing, strict=True)]

    return Axis(read, index)


def index_of(axis: Axis | None) -> Any:
    """For pandas; None if there are no labels."""
    if axis is None:
        return None
    return (axis.read() or None) if axis.pandas_index is None else axis.pandas_index


def labelled(source: _core.Source, side: int, axis: Axis | None) -> _core.Source:
    """A file's source has its labels already, and pandas' default index is none."""
    if axis is None or (index := axis.pandas_index) is None:
        return source
    if (getattr(index, "start", None), getattr(index, "step", None)) == (0, 1):
        return source
    return source.with_labels(side, [label.encode(errors="replace") for label in axis.read()])


def _only_count(labels: list[str]) -> bool:
    """Such as 0, 1, 2 or V1, V2, V3, which may start again."""
    named = [label for label in labels if label]
    match = re.fullmatch(r"(|V|X|Var|Column)([01])", named[0]) if named else None
    if not match:
        return False
    prefix, count = match[1], 0
    for label in named:
        count = int(match[2]) if label == named[0] else count + 1
        if label != f"{prefix}{count}":
            return False
    return True


def check_match(first: Axis | None, second: Axis | None, names: str) -> None:
    """`names` are those of both axes, for the message."""
    if first is None or second is None:
        return
    one, other = first.pandas_index, second.pandas_index
    if one is None and other is None:
        return
    if one is not None and other is not None and (len(one) != len(other) or one.equals(other)):
        return  # A batch axis of length one is broadcast.
    left, right = first.read(), second.read()
    if not left or not right:
        return
    counting = _only_count(left), _only_count(right)
    if all(counting) or (any(counting) and set(left) & set(right) <= {""}):
        return
    for index, (x, y) in enumerate(zip(left, right, strict=True)):
        if x and y and x != y:
            raise ValueError(
                f'{names} have different labels, first at index {index}: "{x}" and "{y}"; put them '
                "in the same order, or to pair them by position, pass one with .to_numpy()"
            )
