"""matmill.matmul and matmill.gram: the shapes of numpy.matmul, over gemm and multiply."""

import math
import sys
import warnings
from typing import TYPE_CHECKING, Any

from matmill import _core, _job, _select
from matmill._array import MOST_HOST_WORK, Array
from matmill._core import quick_matmul
from matmill._layout import Batches, Layout, Shape, batch_shape, swapped
from matmill._matrix import PATH_TYPES, Matrix, Stored, written
from matmill._options import DEFAULT_BETA, Options, encoded_path, read_options
from matmill._types import common_type, gemm_writes, usual_output

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Ctrl-C is noticed between calls of the library, which on the host have about this much work. A
# matrix counts for at least the second figure.
_WORK_PER_CALL, _LEAST_WORK = 2**28, 2**12


def matmul(
    a: Any,
    b: Any,
    *,
    out: Any = None,
    out_dtype: Any = None,
    alpha: complex = 1,
    beta: complex = DEFAULT_BETA,
    **options: "Unpack[Options]",
) -> Any:
    """Returns alpha * a @ b + beta * out, with the shapes of numpy.matmul.

    `a` and `b` are NumPy, PyTorch, CuPy or JAX arrays, paths, or what matmill.open gives. The
    result is the kind of array that was given, or an ndarray. If `out` is a path, the result is
    written there, and returned as a Matrix.

    Arrays on a GPU are multiplied on their library's current stream, without waiting. Anything
    else is streamed through the GPU, or the CPU if there is none, and may be of any size.

    Options:
        transpose_a, transpose_b: swap that operand's last two axes.
        conjugate_a, conjugate_b: use its complex conjugate.
        add: what beta multiplies in place of `out`; beta then defaults to 1.
        type: round both inputs to this type.
        out_type: the same as out_dtype.
        precision: "auto", "strict" or "tf32".
        normalize: "center", "cosine" or "correlation", for each row of a and column of b.
        top_k: return only each row's largest entries, as (values, indices).
        threshold: return only the entries at or above this, as (rows, cols, values).
        absolute: make those two select by magnitude.
        device: "auto", "cpu", a GPU's index, a list of them, or "all".
        gpu_memory, host_memory: budgets, in bytes or as text such as "3GB".
        verify: check the result, and raise VerificationError if it is wrong.
        dry_run: compute nothing, and return the plan as a dict.
        from_scratch: discard an unfinished output file instead of continuing it.
        progress: True for a tqdm bar, or a function that takes the fraction done.
        stream: the CUDA stream for arrays on a GPU, or its address.
    """
    if not options and out_dtype is None:
        result = quick_matmul(a, b, out, alpha, beta)
        if result is not None:
            return result
    return _Product([a, b], out, out_dtype, alpha, beta, options).run()


def gram(
    a: Any,
    *,
    out: Any = None,
    out_dtype: Any = None,
    alpha: complex = 1,
    beta: complex = DEFAULT_BETA,
    **options: "Unpack[Options]",
) -> Any:
    """Returns alpha * a @ a.mT.conj() + beta * out, in half the work of matmul.

    The product is exactly symmetric, or Hermitian. The call blocks, even for an array on a GPU.
    It takes matmul's options, but for those about b, and also:

        standardize_features: give each column of a mean 0 and variance 1.
        missing: entries with this value, which may be NaN, get their column's mean.
    """
    if about_b := options.keys() & {"transpose_b", "conjugate_b"}:
        raise TypeError(f"{min(about_b)!r} is no option of gram; see help(matmill.gram)")
    return _Product([a], out, out_dtype, alpha, beta, options).run()


class _Product:
    """A call whose arguments have been checked against each other."""

    def __init__(
        self,
        factors: list[Any],
        out: Any,
        out_dtype: Any,
        alpha: complex,
        beta: complex,
        options: Options,
    ) -> None:
        self.settings = read_options(out_dtype, alpha, beta, options)
        self.out = out
        self.gram = len(factors) == 1
        self.warnings: list[str] = []
        # These are the command line's default seeds.
        budget = self.settings.host_memory
        self.a = _job.to_operand(factors[0], 1, budget)
        self.b = self.a if self.gram else _job.to_operand(factors[1], 2, budget)
        add = options.get("add")
        self.add = None if add is None else _job.to_operand(add, 3, budget)
        self.path = encoded_path(out) if isinstance(out, PATH_TYPES) else None
        in_memory = out is not None and self.path is None
        self.given = _job.to_output(out) if in_memory and not self.settings.selects else None
        self.pair = _select.pair_of(out, self.settings) if in_memory and not self.given else []
        self.turn_a = options.get("transpose_a")
        self.turn_b = not self.turn_a if self.gram else options.get("transpose_b")
        self.conjugate_a, self.conjugate_b = options.get("conjugate_a"), options.get("conjugate_b")

        left = swapped(self.a.shape) if self.turn_a else self.a.shape
        right = swapped(self.b.shape) if self.turn_b else self.b.shape
        self.batch = batch_shape(left, right)
        rows, cols = left[-2:-1], right[-1:] if len(right) > 1 else ()
        self.m, self.n, self.k = math.prod(rows), math.prod(cols), left[-1]
        self.shape = (*self.batch, *rows, *cols)
        self._check_result()
        _job.check_files_differ([*factors, add], [self.a, self.b, self.add], out)

    def _check_result(self) -> None:
        given, settings = self.given, self.settings
        if given and given.shape != self.shape and self._extends_batch(given.shape):
            self.batch = given.shape[: len(given.shape) - len(self.shape) + len(self.batch)]
            self.shape = given.shape
        for name, array in (("out", given), ("add", self.add)):
            if array and array.shape != self.shape:
                raise ValueError(f"{name} has shape {array.shape}, but a @ b has {self.shape}")
        if self.path is not None and self.batch:
            raise ValueError(f"a @ b has shape {self.shape}, but a file holds one matrix")
        if settings.selects and self.batch:
            raise ValueError(f"a @ b has shape {self.shape}, but selection takes one matrix")
        given = self.pair[0] if self.pair else given
        if given and settings.out_type not in (None, given.type):
            raise ValueError(f"out is {given.type}, but out_dtype is {settings.out_type}")
        if settings.beta != 0 and not self.given and not self.add:
            raise ValueError("beta is not 0, but there is nothing to add; pass add= or out=ARRAY")

    def _extends_batch(self, shape: Shape) -> bool:
        """NumPy broadcasts the operands to the batch axes of `out`."""
        if len(shape) < len(self.shape):
            return False
        ends = shape[len(shape) - len(self.shape) :]
        pairs = enumerate(zip(self.shape, ends, strict=True))
        return all(
            own == its or (own == 1 and axis < len(self.batch)) for axis, (own, its) in pairs
        )

    def run(self) -> Any:
        result = self._result()
        for warning in dict.fromkeys(self.warnings):
            warnings.warn(warning, RuntimeWarning, stacklevel=3)
        return result

    def _result(self) -> Any:
        settings = self.settings
        type = settings.type or common_type(self.a.type, self.b.type)
        if self.path is None and not settings.selects:
            settings.out_type = self.given.type if self.given else self._out_type(type)
        operands = self.given, *self.pair, self.a, self.b, self.add
        arrays = [x for x in operands if isinstance(x, Array)]
        model = _job.model_for_result(arrays)
        with _job.using(arrays, settings.stream):
            if settings.selects:
                return self._select(type, model)
            if self.path is not None:
                return self._into_file(self.path)
            assert settings.out_type is not None
            c = self.given.as_output() if self.given else model.empty(self.shape, settings.out_type)
            if self._suits_gemm(type, c):
                self._gemm(type, c)
            else:
                report = self._stream(c)
                if settings.dry_run:
                    return report
        if not self.given:
            return c.result()
        self.given.assign(c)
        return self.out

    def _out_type(self, type: str) -> str:
        settings = self.settings
        if type == "i8" and settings.rescales:
            return settings.out_type or "f32"
        addend = self.add.type if self.add and settings.beta != 0 else None
        if addend and settings.beta.real % 1 != 0:
            addend = "f32"
        elif addend and isinstance(self.add, Stored) and self.add.holds_integers():
            addend = "i64"
        return settings.out_type or usual_output(type, self.k, settings.alpha, addend)

    def _suits_gemm(self, type: str, c: Array) -> bool:
        s = self.settings
        if self.add or s.gpu_memory or s.host_memory or s.verify or s.dry_run:
            return False
        if self.gram or s.rescales:
            return False
        if not all(isinstance(x, Array) and x.gpu == c.gpu for x in (self.a, self.b)):
            return False
        if type != common_type(self.a.type, self.b.type) or not gemm_writes(type, c.type):
            return False
        if c.gpu is not None:
            return s.device in ("auto", str(c.gpu))
        shared = math.prod(self.batch) if len(self.b.shape) <= 2 else 1
        small = shared * self.m * self.n * self.k <= MOST_HOST_WORK
        return small and s.device in ("auto", "cpu")

    def _layouts(self, a: _job.Operand, b: _job.Operand, *results: _job.Operand) -> list[Layout]:
        """Each as a matrix or a batch: a vector is a row on the left, and a column on the right."""
        left, right, *others = (x.layout() for x in (a, b, *results))
        if self.turn_a:
            left = left.transposed()
        if self.turn_b:
            right = right.transposed()
        if self.conjugate_a:
            left = left.conjugated()
        if self.conjugate_b:
            right = right.conjugated()
        if len(b.shape) == 1:
            right, *others = (layout.with_axis(-1) for layout in (right, *others))
        if len(a.shape) == 1:
            left, *others = (layout.with_axis(-2) for layout in (left, *others))
        return [left, right, *others]

    def _gemm(self, type: str, c: Array) -> None:
        assert isinstance(self.a, Array) and isinstance(self.b, Array)
        a, b = (x if x.readable and x.type == type else x.cast(type) for x in (self.a, self.b))
        layouts = self._layouts(a, b, c)
        if c.gpu is None:
            most = max(_WORK_PER_CALL // max(self.m * self.n * self.k, _LEAST_WORK), 1)
            batches = Batches(layouts, len(b.shape) <= 2, most)
        else:
            batches = Batches(layouts, True, sys.maxsize)
        if len(batches) > 1:
            _job.check_apart(layouts[2], layouts[:2])
        s = self.settings
        with _job.ordered([c, a, b], s.stream) as stream, _job.showing(s.progress) as show:
            for done, (left, right, result) in enumerate(batches):
                if show:
                    show(done / len(batches))
                _core.gemm(c.gpu, left, right, result, s.alpha, s.beta, s.precision, stream)

    def _stream(self, c: Array) -> dict[str, Any]:
        operands = [x.streamable() for x in (self.a, self.b, self.add) if x]
        a, b, *add = operands
        layouts = self._layouts(a, b, c, *add)
        batches = Batches(layouts, not (self.gram or isinstance(a, Stored)), 1)
        if self.settings.dry_run and len(batches) != 1:
            raise ValueError(f"a dry run plans one product, but these shapes make {len(batches)}")
        for operand, layout in zip(operands, (*layouts[:2], *layouts[3:]), strict=True):
            hidden = isinstance(operand, Array) and (len(batches) > 1 or not operand.readable)
            if hidden and not (operand in add and layout == layouts[2]):
                _job.check_apart(layouts[2], [layout])
        _job.wait_for([c, *operands])
        report: dict[str, Any] = {}
        with _job.showing(self.settings.progress) as show:
            for done, (view_a, view_b, view_c, *view_add) in enumerate(batches):
                sources = _job.sources(operands, [view_a, view_b, *view_add])
                part = _job.part_of(show, done, len(batches))
                report = self._multiply(sources, view_c, part)
        return report

    def _multiply(
        self, sources: list[_core.Source], target: _job.Target, show: _job.Show | None
    ) -> dict[str, Any]:
        report = _job.multiply(sources, self.gram, target, self.settings, show)
        self.warnings += report.get("warnings", "").splitlines()
        return report

    def _into(self, target: _job.Target) -> dict[str, Any]:
        """Runs the one product of a call whose result is no array of a @ b's shape."""
        operands = [x.streamable() for x in (self.a, self.b, self.add) if x]
        layouts = self._layouts(*operands)
        # The top k of a matrix times a vector is taken over that whole product, as one row.
        if self.settings.top_k and len(self.a.shape) > len(self.b.shape):
            operands[:2], layouts[:2] = operands[1::-1], layouts[1::-1]
            layouts = [layout.transposed() for layout in layouts]
        _job.wait_for(operands)
        with _job.showing(self.settings.progress) as show:
            sources = _job.sources(operands, [layout.view() for layout in layouts])
            return self._multiply(sources, target, show)

    def _into_file(self, path: bytes) -> Matrix | dict[str, Any]:
        report = self._into(path)
        if self.settings.dry_run:
            return report
        return written(path, self.shape, report["out_type"], self.m, self.n)

    def _select(self, type: str, model: Array) -> Any:
        settings = self.settings
        if self.path is not None:
            report, result = self._into(self.path), None
        elif settings.top_k:
            shape = (*self.shape[:-1], settings.top_k)
            type = settings.out_type or _select.value_type(self._out_type(type))
            report, result = _select.top_k(self._into, shape, type, model, self.pair)
        else:
            report, result = _select.matches(self._into, model)
        return report if settings.dry_run else result
