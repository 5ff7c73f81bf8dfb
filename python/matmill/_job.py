"""What any operation does around its calls of the library: operands, streams and progress."""

import contextlib
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from matmill import _core
from matmill._arrays import cuda
from matmill._arrays.base import Allocate, Array, NumpyArray
from matmill._arrays.frameworks import to_array
from matmill._arrays.layout import Layout, Shape, View
from matmill._matrix import Matrix, Stored, held, names_files, open_with_seed
from matmill._options import Settings
from matmill._sources.lazy import is_lazy
from matmill._warnings import with_keywords

Operand: TypeAlias = Array | Stored
Show: TypeAlias = Callable[[float], object]
# A matrix, a path, top_k's values and indices, or what takes the bytes of rows, columns and values.
Target: TypeAlias = View | bytes | list[View] | Callable[[bytes, bytes, bytes], None]
# The stream and the allocator of a job that is not waited for.
Enqueued: TypeAlias = tuple[int, Allocate | None]

_NUMPY = NumpyArray(0.0)
# No memory has this address.
_NOWHERE = 2**62

logger = logging.getLogger("matmill")


def to_operand(value: Any, seed: int, host_memory: int = 0) -> Operand:
    if names_files(value):
        value = open_with_seed(value, seed, host_memory)
    elif not isinstance(value, Matrix) and is_lazy(value):
        value = held(value)
    return Stored(value, host_memory) if isinstance(value, Matrix) else to_array(value)


def to_output(out: Any) -> Array:
    if not hasattr(out, "__dlpack__"):
        raise TypeError(f"out is a {type(out).__name__}, but must be an array or a path")
    array = to_array(out)
    array.check_writable()
    return array


def model_for_result(arrays: Sequence[Array]) -> Array:
    """The array whose kind and device the result has: a GPU's first, and NumPy's last."""
    return min([*arrays, _NUMPY], key=lambda x: (x.gpu is None, isinstance(x, NumpyArray)))


class Planned(Array):
    """The result of a dry run, which is never allocated. Its address tells only the device."""

    def __init__(self, model: Array, shape: Shape, type: str) -> None:
        super().__init__(model.empty((16,), type), shape, type, model.gpu)

    def layout(self) -> Layout:
        address = _NOWHERE if self.gpu is None else self.value.layout().address
        axes = range(len(self.shape))
        strides = tuple(self.itemsize * math.prod(self.shape[axis + 1 :]) for axis in axes)
        return Layout(address, self.type, self.shape, strides)


@contextlib.contextmanager
def using(arrays: Sequence[Array], stream: int | None) -> Iterator[None]:
    """Makes the caller's stream, if any, current in the library of each array on a GPU."""
    with contextlib.ExitStack() as stack:
        for array in arrays:
            if stream is not None and array.gpu is not None:
                stack.enter_context(array.using(stream))
        yield


@contextlib.contextmanager
def ordered(arrays: Sequence[Array], stream: int | None) -> Iterator[int]:
    """Gives the stream for work on these arrays, by default the first one's.

    The host waits only for an array whose library is on another stream, or has no current one.
    """
    gpu = arrays[0].gpu
    if gpu is None:
        yield 0
        return
    streams = [array.stream() for array in arrays]
    chosen = streams[0] if stream is None else stream
    others = set(streams) - {chosen}
    for other in others:
        cuda.synchronize(gpu, other)
    try:
        yield chosen
    finally:
        if others or not all(array.follows_stream for array in arrays):
            cuda.synchronize(gpu, chosen)


def allocator(arrays: Sequence[Array], stream: int) -> Allocate | None:
    """A library's allocator serves only its current stream."""
    owners = (x for x in arrays if x.gpu is not None and x.follows_stream)
    return next((x.allocator() for x in owners if x.stream() == stream), None)


def wait_for(operands: Sequence[Operand]) -> None:
    """A streamed job has streams of its own, which follow no others."""
    for operand in operands:
        if operand.gpu is not None:
            cuda.synchronize(operand.gpu, operand.stream())


@contextlib.contextmanager
def showing(progress: bool | Show | None) -> Iterator[Show | None]:
    """Gives the function that is told the fraction done, and tells it 1 at the end."""
    if callable(progress):
        yield progress
        progress(1.0)
    elif progress:
        from tqdm.auto import tqdm

        with tqdm(
            total=1.0, desc="matmill", bar_format="{l_bar}{bar}| {elapsed}<{remaining}"
        ) as bar:
            yield lambda fraction: bar.update(fraction - bar.n)
            bar.n = 1.0
    else:
        yield None


def part_of(show: Show | None, done: int, count: int) -> Show | None:
    """The same, for the next of `count` equal jobs."""
    return None if show is None else lambda fraction: show((done + fraction) / count)


def sources(operands: Sequence[Operand], views: Sequence[View]) -> list[_core.Source]:
    return [operand.source(view) for operand, view in zip(operands, views, strict=True)]


def multiply(
    inputs: Sequence[_core.Source],
    gram: bool,
    target: Target,
    settings: Settings,
    show: Show | None,
    enqueued: Enqueued | None,
) -> dict[str, Any]:
    """`inputs` are A, B and any addend. A Gram matrix makes no use of B."""
    a, b, *add = inputs
    addend = add[0] if add else None
    try:
        report = _core.multiply(
            a, None if gram else b, addend, target, settings, show, *enqueued or (None, None)
        )
    except (ValueError, NotImplementedError, OSError) as error:
        if len(error.args) == 1 and isinstance(error.args[0], str):
            error.args = (with_keywords(error.args[0]),)
        raise
    if not settings.dry_run:
        text = "%(m)d x %(n)d x %(k)d %(type)s on %(device)s with %(kernel)s in %(seconds).3g s"
        logger.info(text, report)
    return report
