"""Whether an output shares memory with itself or an input, at one address or through a file.

One call of the library sees at most three axes of an array, and none of one that is converted.
"""

import contextlib
import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from matmill._arrays.base import Array, array_at

# Strides so tangled that this many trials do not settle it count as overlapping.
_MOST_TRIALS = 2**20


class _Elements(NamedTuple):
    """The bytes of an array. They are never read, so the address may be a GPU's, or made up."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int

    @classmethod
    def of(cls, array: Array) -> "_Elements":
        layout = array.layout()
        return cls(layout.address, layout.shape, layout.strides, array.itemsize)

    def bounds(self) -> tuple[int, int]:
        low = high = self.address
        for count, step in zip(self.shape, self.strides, strict=True):
            if step < 0:
                low += (count - 1) * step
            else:
                high += (count - 1) * step
        return low, high + self.itemsize

    def as_array(self) -> NDArray[Any]:
        return array_at(self.address, np.dtype(f"V{self.itemsize}"), self.shape, self.strides)

    def meet(self, other: "_Elements") -> bool:
        (low, high), (first, last) = self.bounds(), other.bounds()
        return first < high and low < last and _share(self.as_array(), other.as_array())

    def repeat(self) -> bool:
        """Whether two entries share a byte."""
        reach = self.itemsize
        for step, count in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if step < reach and count > 1:
                break
            reach += (count - 1) * step
        else:
            return False
        # Two such entries first differ along some axis, and can be moved back to its start.
        array = self.as_array()
        starts = (array[(0,) * axis] for axis in range(array.ndim))
        return any(_share(start[:1], start[1:]) for start in starts)


def _share(x: NDArray[Any], y: NDArray[Any]) -> bool:
    try:
        return bool(np.shares_memory(x, y, _MOST_TRIALS))
    except RuntimeError:  # TooHardError, which NumPy's releases keep in different modules.
        return True


class _Mapping(NamedTuple):
    """A line of /proc/self/maps."""

    start: int
    shared: bool
    offset: int
    file: tuple[bytes, bytes]  # Device and inode.
    path: str


def _mappings(arrays: Sequence[Array]) -> list[_Mapping | None]:
    """The file, if any, that each array lies in."""
    addresses = [array.layout().address for array in arrays]
    found: list[_Mapping | None] = [None] * len(arrays)
    with open("/proc/self/maps", "rb") as lines:
        for line in lines:
            span, mode, offset, device, inode, *path = line.rstrip(b"\n").split(None, 5)
            if inode == b"0":
                continue
            start, end = (int(x, 16) for x in span.split(b"-"))
            for index, address in enumerate(addresses):
                if start <= address < end:
                    shared, name = mode.endswith(b"s"), os.fsdecode(b"".join(path))
                    found[index] = _Mapping(start, shared, int(offset, 16), (device, inode), name)
    return found


def _in_file(array: Array, mapping: _Mapping) -> _Elements:
    """With the file's first byte at address 4096, since NumPy takes no null pointer."""
    elements = _Elements.of(array)
    return elements._replace(address=4096 + elements.address - mapping.start + mapping.offset)


def _mappable(arrays: Iterable[Array]) -> list[Array]:
    return [x for x in arrays if x.gpu is None and 0 not in x.shape and not x.owns_memory()]


def _is_one_of(path: str | bytes, paths: Iterable[bytes]) -> bool:
    for other in paths:
        with contextlib.suppress(OSError):
            if os.path.samefile(path, other):
                return True
    return False


def check_array(out: Array, inputs: Sequence[Array], files: Sequence[bytes]) -> None:
    """`inputs` are those in memory, and `files` those of the others."""
    if 0 in out.shape:
        return
    written = _Elements.of(out)
    if written.repeat():
        raise ValueError(
            f"out has shape {out.shape} and strides of {written.strides} bytes, so its entries "
            "share elements; give each entry its own, as a copy does"
        )
    if any(0 not in x.shape and written.meet(_Elements.of(x)) for x in inputs):
        raise ValueError("out shares elements with an input; copy that input, or leave out= unset")
    if not _mappable([out]) or not ((inputs := _mappable(inputs)) or files):
        return
    own, *others = _mappings([out, *inputs])
    if own is None or not own.shared:
        return
    if _is_one_of(own.path, files) or any(
        its and its.file == own.file and _in_file(out, own).meet(_in_file(array, its))
        for array, its in zip(inputs, others, strict=True)
    ):
        raise ValueError(f"out shares elements of {own.path} with an input; write to another file")


def check_path(out: bytes, inputs: Sequence[Array]) -> None:
    if not (inputs := _mappable(inputs)) or not os.path.exists(out):
        return
    if _is_one_of(out, (os.fsencode(x.path) for x in _mappings(inputs) if x)):
        name = os.fsdecode(out)
        raise ValueError(f"the output, {name}, is also an input; write to another file")
