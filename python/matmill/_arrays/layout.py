"""Where an array's entries are, and how numpy.matmul's broadcasting becomes batches of views."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

Shape = tuple[int, ...]
_T = TypeVar("_T")


class View(NamedTuple):
    """A matmill_view, with its strides in bytes."""

    address: int
    type: str
    conjugate: bool
    rows: int
    cols: int
    row_stride: int
    col_stride: int
    batch: int = 1
    batch_stride: int = 0


class Layout(NamedTuple):
    """An array with any number of axes. Its strides are in bytes."""

    address: int
    type: str
    shape: Shape
    strides: Shape
    conjugate: bool = False

    def transposed(self) -> "Layout":
        return self._replace(shape=swapped(self.shape), strides=swapped(self.strides))

    def conjugated(self) -> "Layout":
        return self._replace(conjugate=not self.conjugate)

    def with_axis(self, axis: int) -> "Layout":
        """Adds an axis of length one, which is then -1 or -2 from the end."""
        at = len(self.shape) + axis + 1
        return self._replace(
            shape=(*self.shape[:at], 1, *self.shape[at:]),
            strides=(*self.strides[:at], 0, *self.strides[at:]),
        )

    def stride(self, axis: int) -> int:
        """For an axis counted from the end; 0 if the array is broadcast along it."""
        return self.strides[axis] if -axis <= len(self.shape) and self.shape[axis] != 1 else 0

    def view(self) -> View:
        """The first matrix."""
        return View(self.address, self.type, self.conjugate, *self.shape[-2:], *self.strides[-2:])


def swapped(axes: tuple[_T, ...]) -> tuple[_T, ...]:
    return (*axes[:-2], *axes[:-3:-1])


def batch_shape(a: Shape, b: Shape) -> Shape:
    """The leading axes of a product of these shapes, which must be fit to multiply."""
    if not a or not b:
        raise ValueError(f"a has shape {a} and b has {b}, but a scalar is no matrix; use alpha=")
    rows = b[max(len(b) - 2, 0)]
    if a[-1] != rows:
        raise ValueError(f"a has shape {a} and b has {b}, but {a[-1]} columns meet {rows} rows")
    if len(b) <= 2 or a[:-2] == b[:-2]:
        return a[:-2]
    try:
        return np.broadcast_shapes(a[:-2], b[:-2])
    except ValueError:
        raise ValueError(f"a has shape {a} and b has {b}, whose batches do not broadcast") from None


class _Axis(NamedTuple):
    length: int
    strides: Shape  # One for each array.


class Batches:
    """A product of arrays as products of views: A, B, C, and any further ones of C's shape.

    Each array has two axes or more. Batch axes are merged where the strides allow it. With `fold`,
    a batch that shares one B becomes one tall product. Each view holds up to `most` matrices.
    """

    def __init__(self, layouts: Sequence[Layout], fold: bool, most: int) -> None:
        self._views = [layout.view() for layout in layouts]
        self._most = most
        self._axes: list[_Axis] = []
        shape = layouts[2].shape
        for axis in range(-len(shape), -2):
            if shape[axis] != 1:
                self._add(_Axis(shape[axis], tuple(layout.stride(axis) for layout in layouts)))
        if fold and self._axes:
            self._fold()
        self._axes.sort(key=lambda axis: axis.length)

    def _add(self, axis: _Axis) -> None:
        if self._axes and self._axes[-1].strides == tuple(axis.length * s for s in axis.strides):
            axis = _Axis(self._axes.pop().length * axis.length, axis.strides)
        self._axes.append(axis)

    def _fold(self) -> None:
        length, strides = self._axes[-1]
        if strides[1] != 0:
            return
        tall = list(self._views)
        for index, (view, stride) in enumerate(zip(self._views, strides, strict=True)):
            if index == 1:
                continue
            row_stride = stride if view.rows == 1 else view.row_stride
            if stride != view.rows * row_stride:
                return
            tall[index] = view._replace(rows=length * view.rows, row_stride=row_stride)
        self._views = tall
        self._axes.pop()

    @property
    def rows(self) -> int:
        """Those of each product, which a folded batch has more of."""
        return self._views[2].rows

    def __len__(self) -> int:
        count = 1
        for axis in self._axes[:-1]:
            count *= axis.length
        return count * -(-self._axes[-1].length // self._most) if self._axes else 1

    def __iter__(self) -> Iterator[list[View]]:
        if not self._axes:
            yield self._views
            return
        *outer, inner = self._axes
        ranges = [*(range(axis.length) for axis in outer), range(0, inner.length, self._most)]
        for place in itertools.product(*ranges):
            yield [
                view._replace(
                    address=view.address
                    + sum(at * axis.strides[i] for at, axis in zip(place, self._axes, strict=True)),
                    batch=min(self._most, inner.length - place[-1]),
                    batch_stride=inner.strides[i],
                )
                for i, view in enumerate(self._views)
            ]
