"""Reads Zarr and Parquet for the `matmill` command, from a child process.

A request is six 64-bit words: an operand's length and the host budget, followed by that operand;
or -1, a source's number, and a block's row, column, rows and columns. A reply is a status and a
length, followed by that many bytes: a message, JSON about the source, or the block by rows.
cli/served.cpp is the other side.
"""

import contextlib
import hashlib
import json
import os
import signal
import socket
import struct
import warnings
from collections.abc import Sequence

import numpy as np

from matmill import _core
from matmill._arrays.base import NumpyArray
from matmill._sources.bands import Bands, reserve
from matmill._sources.origin import as_store
from matmill._sources.stores import open_store
from matmill._types import numpy_dtype

_REQUEST = struct.Struct("6q")
# As in matmill/c/base.h.
_INVALID_ARGUMENT, _UNSUPPORTED, _IO_ERROR = 1, 2, 6


class _Server:
    def __init__(self) -> None:
        self._sources: list[_core.Source] = []
        self._caches: list[Bands] = []
        self._reserved = 0

    def open(self, operand: bytes, budget: int) -> bytes:
        """Nothing for an operand that the command reads itself."""
        if not _names_store(operand) or not (store := as_store(operand)):
            return b""
        self._caches.append(Bands(budget))
        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always", UserWarning)
            self._sources.append(store.source(self._caches[-1], quiet=False))
        held = max(reserve(budget, self._caches) - self._reserved, 0)
        self._reserved += held
        rows, cols, type, *_ = self._sources[-1].describe()
        parts = [open_store(path, store.member, quiet=True).identity for path in store.paths]
        digest = hashlib.sha256(ascii((parts, store.by_columns, store.window)).encode())
        about = {
            "number": len(self._sources) - 1,
            "rows": rows,
            "cols": cols,
            "type": type,
            "identity": digest.hexdigest(),
            "held": held,
            "notes": "".join(f"{note.message}\n" for note in notes),
        }
        return json.dumps(about).encode()

    def read(self, number: int, row: int, col: int, rows: int, cols: int) -> memoryview:
        source = self._sources[number]
        block = np.empty((rows, cols), numpy_dtype(source.describe()[2]))
        source.window(row, col, rows, cols).copy_to(NumpyArray(block).layout().view())
        return block.reshape(-1).view(np.uint8).data

    def serve(self, connection: socket.socket) -> None:
        requests = connection.makefile("rb")
        while request := requests.read(_REQUEST.size):
            length, *numbers = _REQUEST.unpack(request)
            reply: bytes | memoryview
            try:
                status = 0
                if length < 0:
                    reply = self.read(*numbers)
                else:
                    reply = self.open(requests.read(length), numbers[0])
            except Exception as error:
                status = _INVALID_ARGUMENT
                if isinstance(error, ImportError | OSError):
                    status = _IO_ERROR if isinstance(error, OSError) else _UNSUPPORTED
                reply = os.fsencode(" ".join(str(error).splitlines()))
            connection.sendall(struct.pack("2q", status, len(reply)))
            connection.sendall(reply)


def _names_store(word: bytes) -> bool:
    with contextlib.suppress(OSError):
        return as_store(word) is not None
    return False


def start_if_needed(arguments: Sequence[str]) -> None:
    """For the program that this process is about to become. The child ends when that does."""
    words = (os.fsencode(word.removeprefix("--add=")) for word in arguments[1:])
    if arguments[:1] == ["run"] or not any(map(_names_store, words)):
        return
    ours, childs = socket.socketpair()
    if os.fork() == 0:
        try:
            ours.close()
            # The command goes on reading until it has recorded its progress.
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)
            _Server().serve(childs)
        finally:
            os._exit(0)
    childs.close()
    ours.set_inheritable(True)
    os.environ["MATMILL_SERVER"] = str(ours.detach())
