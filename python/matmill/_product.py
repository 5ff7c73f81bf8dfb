"""One call of matmul or gram: its checks, and its route through gemm, multiply or both."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

from matmill import _assign, _batch, _core, _gemm, _job, _labels, _select, _tables
from matmill._arrays import overlap
from matmill._arrays.base import MOST_HOST_WORK, Array, NumpyArray
from matmill._arrays.frameworks import check_scalar
from matmill._arrays.layout import Batches, Layout, Shape, batch_shape, swapped
from matmill._core import common_type, gemm_supports, result_type
from matmill._matrix import PATH_TYPES, Matrix, Stored, written
from matmill._options import Options, encoded_path, read_options
from matmill._sources.bands import reserve
from matmill._sources.lazy import takes_slices
from matmill._warnings import warn, warn_of_overflow, with_keywords


class Product:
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
        check_scalar("alpha", alpha)
        check_scalar("beta", beta)
        self.settings = read_options(out_dtype, alpha, beta, options)
        self.out = out
        self.gram = len(factors) == 1
        self.warnings: list[str] = []
        self.overflowed = 0  # The entries that no warning has counted yet.
        # These are the command line's default seeds.
        budget = self.settings.host_memory
        self.a = _job.to_operand(factors[0], 1, budget)
        self.b = self.a if self.gram else _job.to_operand(factors[1], 2, budget)
        add = options.get("add")
        self.add = None if add is None else _job.to_operand(add, 3, budget)
        self.path = encoded_path(out) if isinstance(out, PATH_TYPES) else None
        self.assigns = not self.settings.selects and takes_slices(out)
        in_memory = out is not None and self.path is None and not self.assigns
        caches = [
            x.bands for x in dict.fromkeys((self.a, self.b, self.add)) if isinstance(x, Stored)
        ]
        self.settings.host_memory -= reserve(budget, caches)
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
        # Of the product's rows and of its columns.
        self.outer_labels: list[_labels.Axis | None] = [None, None]
        self._check_result()
        self._match_labels()
        self._check_overlap()

    def _check_result(self) -> None:
        given, settings = self.given, self.settings
        if given and given.shape != self.shape and self._extends_batch(given.shape):
            self.batch = given.shape[: len(given.shape) - len(self.shape) + len(self.batch)]
            self.shape = given.shape
        for name, array in (("out", given), ("add", self.add)):
            if array and array.shape != self.shape:
                raise ValueError(f"{name} has shape {array.shape}, but a @ b has {self.shape}")
        if (self.path is not None or self.assigns) and self.batch:
            raise ValueError(f"a @ b has shape {self.shape}, but a file holds one matrix")
        if self.assigns:
            if tuple(self.out.shape) != self.shape:
                raise ValueError(f"out has shape {self.out.shape}, but a @ b has {self.shape}")
            type = _assign.type_of(self.out)
            if settings.out_type not in (None, type):
                raise ValueError(f"out is {type}, but out_dtype is {settings.out_type}")
            settings.out_type = type
        if settings.selects and self.batch:
            raise ValueError(f"a @ b has shape {self.shape}, but selection takes one matrix")
        given = self.pair[0] if self.pair else given
        if given and settings.out_type not in (None, given.type):
            raise ValueError(f"out is {given.type}, but out_dtype is {settings.out_type}")
        if settings.labels and self.path is None:
            arrays = [x for x in (self.a, self.b, self.add) if isinstance(x, Array)]
            in_numpy = isinstance(_job.model_for_result(arrays), NumpyArray)
            if self.out is not None or self.batch or not in_numpy:
                raise ValueError(
                    "labels=True needs a path as out, or else no out and a result that would be "
                    "an ndarray with at most two axes"
                )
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

    def _match_labels(self) -> None:
        if not (self.a.labels or self.b.labels):
            return
        left, right = (
            swapped(labels) if turned else labels
            for x, turned in ((self.a, self.turn_a), (self.b, self.turn_b))
            for labels in [x.labels or (None,) * len(x.shape)]
        )
        self.outer_labels = [left[-2] if left[1:] else None, right[-1] if right[1:] else None]
        if not self.gram:
            names = "the columns of a and the rows of b"
            _labels.check_match(left[-1], right[max(len(right) - 2, 0)], names)
            for one, other in zip(left[-3::-1], right[-3::-1], strict=False):
                _labels.check_match(one, other, "the batches of a and b")
        added = list(self.add.labels) if self.add else []
        if added and len(right) > 1:
            names = f"the columns of add and of {'the product' if self.gram else 'b'}"
            _labels.check_match(added.pop(), right[-1], names)
        if added and len(left) > 1:
            _labels.check_match(added.pop(), left[-2], "the rows of add and of a")
        for batch in (left[-3::-1], right[-3::-1]):
            for one, other in zip(reversed(added), batch, strict=False):
                _labels.check_match(one, other, "the batches of add and of the product")

    def _check_overlap(self) -> None:
        outputs = [self.given] if self.given else self.pair
        if not outputs and self.path is None:
            return
        inputs = [x for x in (self.a, self.b, self.add) if x]
        # Each entry of the addend is read before it is written, so it can be the output itself.
        if isinstance(self.add, Array) and self.given and self.add.layout() == self.given.layout():
            inputs.pop()
        arrays = [x for x in inputs if isinstance(x, Array)]
        files = [path for x in inputs if isinstance(x, Stored) for path in x.files]
        for index, output in enumerate(outputs):
            overlap.check_array(output, [*arrays, *outputs[:index]], files)
        if self.path is not None:
            overlap.check_path(self.path, arrays)

    def run(self) -> Any:
        result = self._result()
        for warning in dict.fromkeys(self.warnings):
            warn(with_keywords(warning))
        if self.overflowed:
            assert self.settings.out_type is not None
            warn_of_overflow(self.overflowed, self.settings.out_type)
        if not self.settings.labels or self.path is not None or self.settings.dry_run:
            return result
        if self.settings.selects:
            return _tables.of_selection(result, self._labels_of_job())
        pairs = zip((self.a, self.b), self.outer_labels, strict=True)
        return _tables.of_matrix(result, [axis for x, axis in pairs if len(x.shape) == 2])

    def _swaps_factors(self) -> bool:
        """The top k of a matrix times a vector is taken over that whole product, as one row."""
        return bool(self.settings.top_k) and len(self.a.shape) > len(self.b.shape)

    def _labels_of_job(self) -> list[_labels.Axis | None]:
        return self.outer_labels[:: -1 if self._swaps_factors() else 1]

    def _result(self) -> Any:
        settings, given = self.settings, self.given
        type = settings.type or common_type(self.a.type, self.b.type)
        if self.path is None and not settings.selects:
            settings.out_type = given.type if given else self._out_type(type)
        operands = given, *self.pair, self.a, self.b, self.add
        arrays = [x for x in operands if isinstance(x, Array)]
        model = _job.model_for_result(arrays)
        with _job.using(arrays, settings.stream):
            if settings.selects:
                return self._select(type, model)
            if self.path is not None:
                return self._into_file(self.path)
            if self.assigns:
                return _assign.assign(self.out, self._into_file, settings.host_memory)
            assert settings.out_type is not None
            if settings.dry_run:
                real = given if given and given.writable_in_place() else None
                planned = real or _job.Planned(given or model, self.shape, settings.out_type)
                return self._stream(planned)
            c = given.as_output() if given else model.empty(self.shape, settings.out_type)
            self._compute(type, c)
            if not given:
                return c.result()
            given.assign(c)
        return self.out

    def _compute(self, type: str, c: Array) -> None:
        if self._suits_gemm(type, c) and self._stays_exact(type):
            self._gemm(type, c)
        elif (batch := self._as_batch(type, c)) and self._stays_exact(type):
            self.overflowed, self.warnings = batch.run()
        else:
            self._stream(c)

    def _out_type(self, type: str) -> str:
        settings = self.settings
        if type == "i8" and settings.rescales:
            return settings.out_type or "f32"
        addend = ("i64" if self.add.holds_integers() else "f64") if self.add else None
        return settings.out_type or result_type(type, self.k, settings.alpha, settings.beta, addend)

    def _suits_gemm(self, type: str, c: Array) -> bool:
        s = self.settings
        if self.add or s.gpu_memory or s.host_memory or s.verify or s.dry_run:
            return False
        if self.gram or s.rescales:
            return False
        if not all(isinstance(x, Array) and x.gpu == c.gpu for x in (self.a, self.b)):
            return False
        if type != common_type(self.a.type, self.b.type) or not gemm_supports(type, c.type):
            return False
        return self._is_for_one_device(c)

    def _as_batch(self, type: str, c: Array) -> _batch.Batch | None:
        if math.prod(self.batch) < 2 or not self._is_for_one_device(c):
            return None
        a = _batch.Factor(self.a, bool(self.turn_a), bool(self.conjugate_a))
        b = _batch.Factor(self.b, bool(self.turn_b), bool(self.conjugate_b))
        add = (self.add or c) if self.settings.beta != 0 else None
        sizes = _batch.Sizes(self.batch, self.m, self.n, self.k)
        batch = _batch.Batch(a, None if self.gram else b, add, c, sizes, type, self.settings)
        return batch if batch.is_possible() else None

    def _is_for_one_device(self, c: Array) -> bool:
        """Whether to multiply where the result is, with no streaming."""
        if self.settings.device not in ("auto", "cpu" if c.gpu is None else str(c.gpu)):
            return False
        if c.gpu is not None and self.a.gpu == self.b.gpu == c.gpu:
            return True
        work = self.m * self.n * self.k
        if work > MOST_HOST_WORK:
            return False
        if math.prod(self.batch) * work <= MOST_HOST_WORK or len(self.b.shape) > 2:
            return True
        layouts = self._layouts(self.a, self.b, c, *([self.add] if self.add else []))
        return Batches(layouts, True, 1).rows * self.n * self.k <= MOST_HOST_WORK

    def _has_integer_factors(self) -> bool:
        return self.a.holds_integers() and self.b.holds_integers()

    def _stays_exact(self, type: str) -> bool:
        """Whether gemm is sure not to round a product of integers. If not, multiply judges it."""
        s = self.settings
        if type != "f64" or s.type or s.rescales or not self._has_integer_factors():
            return True
        if 0 in (*self.shape, self.k):
            return True
        operands = [self.a, self.b]
        if self.add and self.add.holds_integers():
            operands.append(self.add)

        def fit(a: float, b: float, add: float = 0) -> bool:
            return abs(s.alpha) * self.k * a * b + abs(s.beta) * add < 2**53

        bounds = [x.integer_bound or math.inf for x in operands]
        return fit(*bounds) or fit(*(x.largest() for x in operands))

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
        s = self.settings
        with _job.showing(s.progress) as show:
            layouts = self._layouts(a, b, c)
            self.overflowed = _gemm.run([a, b, c], layouts, s.alpha, s.beta, s, show, True)

    def _streamable(self) -> list[_job.Operand]:
        as_integers = self._has_integer_factors() and self.settings.type in (None, "i8")
        return [x.streamable(as_integers) for x in (self.a, self.b, self.add) if x]

    @contextlib.contextmanager
    def _in_order(
        self, results: list[Array], operands: list[_job.Operand]
    ) -> Iterator[_job.Enqueued | None]:
        """Gives a job's stream and allocator if it can be enqueued, or waits for its arrays."""
        s, gpu = self.settings, self.a.gpu
        arrays = [x for x in (*results, *operands) if isinstance(x, Array) and x.gpu == gpu]
        together = gpu is not None and results and len(arrays) == len(results) + len(operands)
        # Only the host can see whether a product of integers stays exact.
        judged = self._has_integer_factors() and not s.rescales
        waits = s.must_wait or judged or not all(x.follows_stream for x in arrays)
        if together and s.device in ("auto", str(gpu)) and not waits:
            with _job.ordered(arrays, s.stream) as stream:
                yield stream, _job.allocator(arrays, stream)
        else:
            _job.wait_for([*results, *operands])
            yield None

    def _stream(self, c: Array) -> dict[str, Any]:
        operands = self._streamable()
        a, b, *add = operands
        layouts = self._layouts(a, b, c, *add)
        batches = Batches(layouts, not (self.gram or isinstance(a, Stored)), 1)
        if self.settings.dry_run and len(batches) != 1:
            raise ValueError(f"a dry run plans one product, but these shapes make {len(batches)}")
        report: dict[str, Any] = {}
        with (
            self._in_order([c], operands) as enqueued,
            _job.showing(self.settings.progress) as show,
        ):
            for done, (view_a, view_b, view_c, *view_add) in enumerate(batches):
                sources = _job.sources(operands, [view_a, view_b, *view_add])
                part = _job.part_of(show, done, len(batches))
                report = self._multiply(sources, view_c, part, enqueued)
        return report

    def _multiply(
        self,
        sources: list[_core.Source],
        target: _job.Target,
        show: _job.Show | None,
        enqueued: _job.Enqueued | None,
    ) -> dict[str, Any]:
        s = self.settings
        if s.makes_unit_vectors or (isinstance(target, bytes) and (s.selects or s.labels)):
            for side, axis in enumerate(self._labels_of_job()[: 1 if self.gram else 2]):
                sources[side] = _labels.labelled(sources[side], side, axis)
        report = _job.multiply(sources, self.gram, target, self.settings, show, enqueued)
        warnings = report.get("warnings", "").splitlines()
        if self.batch:  # One warning counts for all its matrices.
            self.overflowed += report.get("overflowed", 0)
            warnings = [warning for warning in warnings if " overflowed " not in warning]
        self.warnings += warnings
        return report

    def _into(self, target: _job.Target, results: list[Array]) -> dict[str, Any]:
        """Runs the one product of a call whose result is no array of a @ b's shape."""
        operands = self._streamable()
        layouts = self._layouts(*operands)
        if self._swaps_factors():
            operands[:2], layouts[:2] = operands[1::-1], layouts[1::-1]
            layouts = [layout.transposed() for layout in layouts]
        with (
            self._in_order(results, operands) as enqueued,
            _job.showing(self.settings.progress) as show,
        ):
            sources = _job.sources(operands, [layout.view() for layout in layouts])
            return self._multiply(sources, target, show, enqueued)

    def _into_file(self, path: bytes) -> Matrix | dict[str, Any]:
        report = self._into(path, [])
        if self.settings.dry_run:
            return report
        return written(path, self.shape, report["out_type"], self.m, self.n, self.settings.labels)

    def _select(self, type: str, model: Array) -> Any:
        settings = self.settings
        if self.path is not None:
            report, result = self._into(self.path, []), None
        elif settings.top_k:
            shape = (*self.shape[:-1], settings.top_k)
            type = settings.out_type or _select.value_type(self._out_type(type))
            report, result = _select.top_k(
                self._into, shape, type, model, self.pair, settings.dry_run
            )
        else:
            report, result = _select.matches(self._into, model)
        return report if settings.dry_run else result
