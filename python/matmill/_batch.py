"""A batch of small products with options that gemm lacks.

multiply takes a millisecond to start, for each matrix. Here gemm forms the sums of a whole slice of
the batch, and the result's own library does what comes before and after, entry by entry.
"""

import cmath
import itertools
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from matmill import _gemm, _job
from matmill._arrays.base import Array
from matmill._arrays.layout import Shape
from matmill._core import compute_type
from matmill._options import Settings
from matmill._types import COMPLEX, EIGHT_BIT, INTEGER

# The most bytes for a slice's copies, which take at most the third figure for each entry.
_HOST_BYTES, _GPU_BYTES, _BYTES_PER_ENTRY = 2**25, 2**30, 64
_CENTER, _COSINE = 1, 2  # The bits of normalize's code.


class Factor(NamedTuple):
    operand: _job.Operand
    transposed: bool
    conjugated: bool


class Sizes(NamedTuple):
    batch: Shape
    m: int
    n: int
    k: int


@dataclass
class Batch:
    a: Factor
    b: Factor | None  # A Gram matrix has none.
    add: _job.Operand | None
    c: Array
    sizes: Sizes
    type: str
    settings: Settings
    # For A and B, the first vector that has no length, and its matrix.
    _flat: dict[str, tuple[int, list[int]]] = field(default_factory=dict, init=False)

    def _operands(self) -> list[_job.Operand]:
        return [x for x in (self.a.operand, self.b and self.b.operand, self.add) if x]

    def _matrices_per_slice(self) -> int:
        _, m, n, k = self.sizes
        s = self.settings
        room = min(s.host_memory or _GPU_BYTES, _HOST_BYTES)
        if self.c.gpu is not None:
            on_host = any(x.gpu is None for x in self._operands())
            room = min(s.gpu_memory or _GPU_BYTES, room if on_host else _GPU_BYTES)
        return room // (_BYTES_PER_ENTRY * max(m * k + k * n + m * n, 1))

    def _is_at_home(self, x: _job.Operand) -> bool:
        return type(x) is type(self.c) and x.gpu == self.c.gpu

    def is_possible(self) -> bool:
        """False also for all that multiply may refuse, so that it alone words those errors."""
        s, c = self.settings, self.c
        if s.verify or s.has_gaps or s.metric or c.namespace is None or 0 in self.sizes[1:]:
            return False
        if s.rescales and (self.type in COMPLEX or (s.standardize_features and self.b)):
            return False
        if not self._matrices_per_slice() or not self._types_fit():
            return False
        types = {self.type, compute_type(self.type, c.type), "f64" if s.rescales else c.type}
        try:
            for x, type in itertools.product([c, *self._operands()], types):
                x.dtype(type), x.dtype(x.type)
        except TypeError:
            return False
        return all(self._is_at_home(x) or x.in_numpy() for x in self._operands())

    def _types_fit(self) -> bool:
        """Whether every conversion merely rounds."""
        s, type, result = self.settings, self.type, self.c.type
        factors = {x.operand.type for x in (self.a, self.b) if x}
        if type in EIGHT_BIT | INTEGER and not factors == {type} <= EIGHT_BIT:
            return False
        if type in COMPLEX:
            return result in COMPLEX
        if s.alpha.imag or s.beta.imag or result in COMPLEX | EIGHT_BIT:
            return False
        if any(x.type in COMPLEX for x in self._operands()):
            return False
        if result not in INTEGER:
            return type != "i8" or result != "f64"
        most = 2**31 if result == "i32" else 2**63
        if self.add and (self.add.integer_bound or 2**63) > most:
            return False
        scalars = s.alpha.real, s.beta.real
        whole = all(x % 1 == 0 and abs(x) < 2**31 for x in scalars)
        integers = not self.add or self.add.holds_integers()
        return type == "i8" and whole and integers and not s.rescales

    def _slices(self) -> list[tuple[slice, ...]]:
        room, cuts = self._matrices_per_slice(), []
        for length in reversed(self.sizes.batch):
            step = max(min(room, length), 1)
            cuts.append([slice(start, start + step) for start in range(0, length, step)])
            room //= length
        return list(itertools.product(*reversed(cuts)))

    def _as_matrices(self, x: _job.Operand, rows: bool, cols: bool) -> Array:
        """With every axis, given which of the last two it has, in NumPy or the result's library."""
        array = x if isinstance(x, Array) and self._is_at_home(x) else x.in_numpy()
        assert array is not None
        lacking = len(self.sizes.batch) + rows + cols - len(x.shape)
        whole = slice(None)
        index = (*[None] * lacking, ..., whole if rows else None, whole if cols else None)
        return array.like(array.value[index])

    def _part(self, x: Array, where: tuple[slice, ...], type: str) -> Any:
        """A slice of an operand, as this type, in the result's library."""
        pairs = zip(where, x.shape, strict=False)
        part = x.like(x.value[tuple(cut if length > 1 else slice(None) for cut, length in pairs)])
        if not (self._is_at_home(part) and part.readable and part.type == type):
            part = part.cast(type)
        return part.value if self._is_at_home(part) else self.c.adopt(part.value)

    def _cast(self, values: Any, type: str) -> Any:
        return self._part(self.c.like(values), (), type)

    def _factor(self, factor: Factor, left: bool) -> Array:
        """A vector is a row on the left, and a column on the right."""
        matrix = len(factor.operand.shape) > 1
        array = self._as_matrices(factor.operand, matrix or not left, matrix or left)
        return array.like(array.value.swapaxes(-1, -2)) if factor.transposed and matrix else array

    def run(self) -> tuple[int, list[str]]:
        """Returns the count of overflows, if the result is in RAM, and any other warnings."""
        c, overflowed = self.c, 0
        rows, cols = (len((x or self.a).operand.shape) > 1 for x in (self.a, self.b))
        a = self._factor(self.a, True)
        b = self._factor(self.b, False) if self.b else None
        add = self._as_matrices(self.add, rows, cols) if self.add else None
        slices = self._slices()
        with np.errstate(all="ignore"), c.current(), _job.showing(self.settings.progress) as show:
            for done, where in enumerate(slices):
                if show:
                    show(done / len(slices))
                result = self._cast(self._sums(a, b, add, where), c.type)
                if c.gpu is None:
                    overflowed += self._overflows(result, a, b, add, where)
                c.put(where, result[..., slice(None) if rows else 0, slice(None) if cols else 0])
        return overflowed, [self._warning(name, *flat) for name, flat in self._flat.items()]

    def _sums(self, a: Array, b: Array | None, add: Array | None, where: tuple[slice, ...]) -> Any:
        """alpha * a @ b + beta * add for one slice, before it is rounded to the result's type."""
        s, c, xp = self.settings, self.c, self.c.namespace
        left = self._part(a, where, self.type)
        right: Any = self._part(b, where, self.type) if b else None
        if s.rescales:
            left = self._rescaled(left, "A", where)
        if s.rescales and b:
            right = self._rescaled(right.swapaxes(-1, -2), "B", where).swapaxes(-1, -2)
        arrays = [c.like(left), c.like(right if b else left.swapaxes(-1, -2))]
        counts = (len(range(n)[cut]) for n, cut in zip(self.sizes.batch, where, strict=True))
        type = compute_type(self.type, c.type)
        arrays.append(c.empty((*counts, self.sizes.m, self.sizes.n), type))
        layouts = [x.layout() for x in arrays]
        conjugates = self.a.conjugated, self.b.conjugated if self.b else not self.a.conjugated
        for index in (0, 1):
            layouts[index] = layouts[index].conjugated() if conjugates[index] else layouts[index]
        # Mirroring and clipping come before alpha, unless it is real and there is just the first.
        late = s.normalize & _COSINE or (not b and s.alpha.imag)
        _gemm.run(arrays, layouts, 1 if late and s.alpha else s.alpha, 0, s)

        sums = arrays[2].value
        if s.normalize & _COSINE:
            sums = xp.clip(sums, -1, 1)
        if not b:
            sums = self._mirrored(sums)
        if late:
            sums = sums * _scalar(s.alpha, type)
        if add:
            addend = self._part(add, where, type)
            sums += addend if s.beta == 1 else addend * _scalar(s.beta, type)
        return sums

    def _mirrored(self, sums: Any) -> Any:
        """Exactly symmetric, or Hermitian."""
        xp = self.c.namespace
        upper = xp.triu(xp.ones_like(sums[(0,) * len(self.sizes.batch)], dtype=bool))
        diagonal, mirror = upper & upper.T, sums.swapaxes(-1, -2)
        if self.type in COMPLEX:
            return xp.where(diagonal, sums.real, xp.where(upper, sums, mirror.conj()))
        if self.settings.normalize & _COSINE:
            sums = xp.where(diagonal & ~xp.isnan(sums), 1, sums)
        return xp.where(upper, sums, mirror)

    def _rescaled(self, vectors: Any, name: str, where: tuple[slice, ...]) -> Any:
        """Each row centred and scaled, in f64."""
        s, xp = self.settings, self.c.namespace
        x = self._cast(vectors, "f64")
        if s.standardize_features:
            features, flat = _unit(xp, _centred(x.swapaxes(-1, -2)))
            x = xp.where(flat, 0, features * math.sqrt(self.sizes.m)).swapaxes(-1, -2)
        if s.normalize & _CENTER:
            x = _centred(x)
        if s.normalize & _COSINE:
            x, flat = _unit(xp, x)
            if name not in self._flat and flat.any():
                *matrix, vector, _ = (int(index) for index in xp.argwhere(flat)[0])
                starts = zip(matrix, where, strict=True)
                self._flat[name] = vector, [index + cut.start for index, cut in starts]
        return self._cast(x, compute_type(self.type, "f32"))

    def _warning(self, name: str, vector: int, matrix: list[int]) -> str:
        cosine = self.settings.normalize == _COSINE
        state, measures = ("zero", "cosines") if cosine else ("constant", "correlations")
        return (
            f"{'row' if name == 'A' else 'column'} {vector} of {name} is {state} in matrix "
            f"{matrix} of the batch, so its {measures} are NaN, as are those of any others like it"
        )

    def _overflows(
        self, result: Any, a: Array, b: Array | None, add: Array | None, where: tuple[slice, ...]
    ) -> int:
        s, xp = self.settings, self.c.namespace
        finite = xp.isfinite(result)
        if finite.all() or not cmath.isfinite(s.alpha) or not cmath.isfinite(s.beta):
            return 0

        def finite_part(x: Array) -> Any:
            return xp.isfinite(self._part(x, where, "f32" if x.itemsize < 4 else x.type))

        rows = finite_part(a).all(-1)
        cols = finite_part(b).all(-2) if b else rows
        # Centring and scaling give NaN of their own.
        overflowed = xp.isinf(result) if s.rescales else ~finite
        overflowed = overflowed & rows[..., :, None] & cols[..., None, :]
        return int((overflowed & finite_part(add) if add else overflowed).sum())


def _scalar(value: complex, type: str) -> complex:
    """A real factor leaves the parts apart, and a whole one keeps integers exact."""
    return int(value.real) if type in INTEGER else value if value.imag else value.real


def _centred(rows: Any) -> Any:
    """Taking off the first entry first makes a constant row exactly 0."""
    rows = rows - rows[..., :1]
    return rows - (rows / rows.shape[-1]).sum(-1)[..., None]


def _unit(xp: Any, rows: Any) -> tuple[Any, Any]:
    """Each row over its length, at any scale, and which of them are 0."""
    largest = xp.amax(abs(rows), -1)[..., None]
    rows = rows / largest
    return rows / xp.sqrt((rows * rows).sum(-1))[..., None], largest == 0
