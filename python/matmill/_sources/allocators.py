"""Keeps what other libraries have freed from piling up in their threads' heaps."""

import contextlib
import ctypes
import mmap
import queue
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import TypeAlias

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


class _Mallinfo(ctypes.Structure):
    _fields_ = (("before", ctypes.c_int * 8), ("fordblks", ctypes.c_int), ("after", ctypes.c_int))


_libc = ctypes.CDLL(None)
_mallinfo = getattr(_libc, "mallinfo", lambda: _Mallinfo())
_mallinfo.restype = _Mallinfo  # type: ignore[union-attr]


def _free_bytes() -> int:
    """In all of glibc's heaps, modulo 2^32. With another C library it is 0."""
    return int(_mallinfo().fordblks)


def _resident_bytes() -> int:
    with open("/proc/self/statm", "rb") as file:
        return int(file.read().split()[1]) * mmap.PAGESIZE


def _keep_freed_memory() -> None:
    """After any mallopt, glibc stops raising these by itself. They go to where it would stop."""
    _libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    _libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)


_Tasks: TypeAlias = queue.SimpleQueue[tuple[Callable[[], None], Future[None]] | None]


def _work(tasks: _Tasks) -> None:
    while task := tasks.get():
        try:
            task[1].set_result(task[0]())
        except BaseException as error:
            task[1].set_exception(error)
        del task  # It refers to the Loaders, whose end is this thread's.


class Loaders:
    """Runs calls of a library on as few threads as are busy at once.

    Each thread that calls a library has a heap, which keeps what was freed in it, and Dask starts
    a pool of threads for each too. So a job's many threads do not make those calls themselves.
    A ThreadPoolExecutor would refuse work once the main thread has ended.
    """

    def __init__(self) -> None:
        self._idle: list[_Tasks] = []

    def _take(self) -> _Tasks:
        try:
            return self._idle.pop()
        except IndexError:
            tasks: _Tasks = queue.SimpleQueue()
            threading.Thread(target=_work, args=[tasks], name="matmill", daemon=True).start()
            weakref.finalize(self, tasks.put, None)
            return tasks

    def run(self, calls: Sequence[Callable[[], None]]) -> None:
        """All at once. It raises an error only when all have ended."""
        threads = [self._take() for _ in calls]
        futures: list[Future[None]] = [Future() for _ in calls]
        for tasks, call, done in zip(threads, calls, futures, strict=True):
            tasks.put((call, done))
        try:
            wait(futures)
        finally:
            self._idle += threads
        for done in futures:
            done.result()


class Slack:
    """Limits the freed memory that glibc keeps, beyond what it kept at first.

    Each thread's heap keeps a few chunks' worth at its end, where malloc_trim does not reach, and
    the pools of Zarr and Dask grow to 32 threads. A heap gives that back only as it frees
    something, and only if it is over a threshold. Pages that were given back are slow to use
    again, so the threshold is low only while too much is kept.
    """

    def __init__(self, allowed: int) -> None:
        self.allowed = allowed
        self._at_first: int | None = None
        self._relax: Callable[[], object] | None = None
        self._least_resident: int | None = None  # Since the last trim.
        self._lock = threading.Lock()

    def trim(self) -> None:
        """For the middle of a long read, where aligned blocks leave holes that are used in turn.

        A hole counts as free even when its pages have gone, so this waits for the process to grow.
        """
        if not hasattr(_libc, "malloc_trim"):
            return
        with self._lock, contextlib.suppress(OSError):
            resident = _resident_bytes()
            self._least_resident = min(self._least_resident or resident, resident)
            if resident - self._least_resident > self.allowed:
                _libc.malloc_trim(0)
                self._least_resident = _resident_bytes()

    def check(self) -> None:
        with self._lock:
            free = _free_bytes()
            if self._at_first is None:
                self._at_first = free
            if ctypes.c_int(free - self._at_first).value > self.allowed:
                self._relax = self._relax or weakref.finalize(self, _keep_freed_memory)
                _libc.mallopt(_M_TRIM_THRESHOLD, 0)
                _libc.malloc_trim(0)
            elif self._relax:
                self._relax()
                self._relax = None
