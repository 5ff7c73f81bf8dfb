"""Where a Matrix comes from, in a form that can be opened again from any directory or process."""

import contextlib
import glob
import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from matmill import _core
from matmill._labels import Axis
from matmill._sources.bands import Bands
from matmill._sources.stores import is_store, natural_order, open_store

_SHARDS = (b"rows:", b"cols:")
_RANGE = re.compile(r"[:,](rows|cols)=(\d*):(\d*)(?=,|$)")


def _absolute(operand: bytes) -> bytes:
    """The same operand, whatever the working directory is."""
    if not os.path.exists(operand):
        if re.fullmatch(rb"(random|normal):[^=]*((rows|cols)=[0-9:,]*)*", operand):
            return operand
        if operand.startswith(_SHARDS):
            form, pattern = operand[:5], operand[5:]
            if pattern.startswith((b"/", b"~")):
                return operand
            return form + os.path.join(re.sub(rb"[][*?{}\\]", rb"\\\g<0>", os.getcwdb()), pattern)
    return operand if os.path.isabs(operand) else os.path.join(os.getcwdb(), operand)


def _matches(pattern: bytes) -> list[bytes]:
    """As the C library's glob finds them, with braces, backslashes and a tilde."""
    if braces := re.search(rb"(?<!\\)\{([^{}]*)\}", pattern):
        head, tail = pattern[: braces.start()], pattern[braces.end() :]
        return [path for choice in braces[1].split(b",") for path in _matches(head + choice + tail)]
    return glob.glob(re.sub(rb"\\(.)", lambda x: glob.escape(x[1]), os.path.expanduser(pattern)))


def _files(operand: bytes) -> list[bytes]:
    """Those of an absolute operand. A member and options may follow the path, after colons."""
    sharded = operand.startswith(_SHARDS)
    text = operand[5:] if sharded else operand if os.path.isabs(operand) else b""
    while text:
        if found := _matches(text) if sharded else [text] * os.path.exists(text):
            return found
        text = text.rpartition(b":")[0]
    return []


def _stamps(operands: Sequence[bytes]) -> dict[bytes, tuple[int, int]]:
    """Each file's size and time of change, which are the same on every machine that sees it."""
    stamps = {}
    for path in (path for operand in operands for path in _files(operand)):
        with contextlib.suppress(OSError):
            status = os.stat(path)
            stamps[path] = status.st_size, status.st_mtime_ns
    return stamps


class Store(NamedTuple):
    """An operand that only Python reads."""

    paths: list[bytes]
    member: str | None
    by_columns: bool
    window: dict[str, tuple[int, int | None]]  # The first and the end, for "rows" or "cols".

    def source(self, bands: Bands, quiet: bool) -> _core.Source:
        sources = [
            bands.source(open_store(path, self.member, quiet or index > 0))
            for index, path in enumerate(self.paths)
        ]
        if len(sources) == 1:
            [whole] = sources
        elif self.by_columns:
            whole = _core.Source.join([source.transposed() for source in sources]).transposed()
        else:
            whole = _core.Source.join(sources)
        (row, bottom), (col, right) = (self.window.get(key, (0, None)) for key in ("rows", "cols"))
        rows, cols, *_ = whole.describe()
        bottom, right = rows if bottom is None else bottom, cols if right is None else right
        return whole.window(row, col, bottom - row, right - col)


def as_store(operand: bytes) -> Store | None:
    operand = _absolute(operand)
    files = sorted(set(_files(operand)), key=natural_order)
    if not files or not is_store(files[0]):
        return None
    text = operand[5:] if operand.startswith(_SHARDS) else operand
    head = text
    while not (_matches(head) if operand.startswith(_SHARDS) else os.path.exists(head)):
        head = head.rpartition(b":")[0]
    rest = os.fsdecode(text[len(head) :])
    window = {
        key: (int(first or 0), int(end) if end else None)
        for key, first, end in _RANGE.findall(rest)
    }
    return Store(files, _RANGE.sub("", rest)[1:] or None, operand.startswith(b"cols:"), window)


def is_zarr_vector(operand: bytes) -> bool:
    """A source that Python fills always has two axes."""
    store = as_store(operand)
    if not store or len(store.paths) > 1:
        return False
    return len(open_store(store.paths[0], store.member, quiet=True).shape) == 1


def open_source(
    operands: Sequence[bytes], joins: bool, seed: int, bands: Bands, quiet: bool = False
) -> _core.Source:
    share = -(-bands.host_memory // max(len(operands), 1))
    sources = []
    for operand in operands:
        if store := as_store(operand):
            sources.append(store.source(bands, quiet))
            quiet = True
        else:
            sources.append(_core.Source.open(operand, seed, share))
    return _core.Source.join(sources) if joins else sources[0]


class Origin:
    """One operand, or shards to be joined. Without a source, it is opened when it is first used."""

    def __init__(
        self, operands: Sequence[bytes], joins: bool, seed: int, source: _core.Source | None
    ) -> None:
        self._operands = [_absolute(operand) for operand in operands]
        self._joins = joins
        self._seed = seed
        # A cache in Python is made for each job, within its budget.
        self._caches = any(map(as_store, self._operands))
        self._source = None if self._caches else source
        self._stamps = _stamps(self._operands)

    @property
    def files(self) -> list[bytes]:
        return list(self._stamps)

    def source(self, bands: Bands) -> _core.Source:
        if self._source is not None:
            return self._source
        source = open_source(self._operands, self._joins, self._seed, bands, quiet=True)
        if changed := self._stamps.items() ^ _stamps(self._operands).items():
            name = os.fsdecode(min(changed)[0])
            raise OSError(f"{name} has changed since this Matrix was made; open it again")
        self._source = None if self._caches else source
        return source

    def labels(self) -> tuple[Axis | None, ...]:
        """Those that its source does not have."""
        return ()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_source": None}

    def __deepcopy__(self, memo: object) -> "Origin":
        return self
