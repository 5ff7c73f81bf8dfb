"""CuPy's arrays as operands."""

import contextlib
import sys
import weakref
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from numpy.typing import NDArray

from matmill._arrays.base import Allocate, Array, has_whole_strides, refuse_64_bit_integers
from matmill._arrays.layout import Layout, Shape

# By the id of an array that owns memory: for each stream that has used it in place of the current
# one, the latter, and an event after that use.
_foreign_uses: dict[int, dict[tuple[int, int], tuple[Any, Any]]] = {}


def _before_reuse(owner: int, memory: Any) -> None:
    """CuPy hands freed memory straight to the next array of its stream. `memory` is freed next."""
    with memory.device:
        for stream, done in _foreign_uses.pop(owner).values():
            stream.wait_event(done)


def _is_capturing(stream: Any) -> bool:
    """The legacy default stream cannot be captured, and asking it could end another's capture."""
    return stream.ptr not in (0, 1) and bool(stream.is_capturing())


class CupyArray(Array):
    follows_stream = True

    def __init__(self, value: Any) -> None:
        super().__init__(value, value.shape, value.dtype, value.device.id)
        self.readable &= has_whole_strides(value)
        self.namespace = sys.modules["cupy"]

    def layout(self) -> Layout:
        return Layout(self.value.data.ptr, self.type, self.shape, self.value.strides)

    def current(self) -> contextlib.AbstractContextManager[object]:
        return self.namespace.cuda.Device(self.gpu)  # type: ignore[no-any-return]

    def largest(self) -> float:
        with self.current():
            return super().largest()

    def cast(self, type: str) -> Array:
        refuse_64_bit_integers(self.value.dtype)
        with self.current():
            return CupyArray(self.value.astype(self.dtype(type)))

    def empty(self, shape: Shape, type: str) -> Array:
        with self.current():
            return CupyArray(self.namespace.empty(shape, self.dtype(type)))

    def adopt(self, array: NDArray[Any]) -> Any:
        with self.current():
            return self.namespace.asarray(array)

    def put(self, index: Any, values: Any) -> None:
        with self.current():
            super().put(index, values)

    def allocator(self) -> Allocate | None:
        return None if _is_capturing(self._current_stream()) else self._allocate_workspace

    def _allocate_workspace(self, size: int) -> tuple[object, int] | None:
        """Not for a graph, whose memory the pool would hand out again while the graph lives."""
        try:
            with self.current():
                memory = self.namespace.cuda.alloc(size)
        except MemoryError:
            return None
        return memory, memory.ptr

    def _current_stream(self) -> Any:
        with self.current():
            return self.namespace.cuda.get_current_stream()

    def stream(self) -> int:
        return int(self._current_stream().ptr)

    @contextlib.contextmanager
    def using(self, stream: int) -> Iterator[None]:
        cuda = self.namespace.cuda
        with self.current():
            current = cuda.get_current_stream()
            if stream == current.ptr:
                yield
                return
            if hasattr(cuda.Stream, "from_external"):
                handle = SimpleNamespace(__cuda_stream__=lambda: (0, stream))
                chosen = cuda.Stream.from_external(handle)
            else:  # Before CuPy 14.
                chosen = cuda.ExternalStream(stream)
            chosen.wait_event(current.record())
            with chosen:
                yield
            if not _is_capturing(chosen):
                self._record_use(current, chosen)

    def _record_use(self, current: Any, chosen: Any) -> None:
        """What PyTorch's record_stream does."""
        owner = self.value if self.value.base is None else self.value.base
        if id(owner) not in _foreign_uses:
            _foreign_uses[id(owner)] = {}
            weakref.finalize(owner, _before_reuse, id(owner), owner.data).atexit = False
        _foreign_uses[id(owner)][current.ptr, chosen.ptr] = current, chosen.record()
