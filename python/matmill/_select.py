"""Where the result of top_k or threshold goes, and how it reaches the caller."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from matmill import _job
from matmill._arrays.base import Array, NumpyArray
from matmill._arrays.layout import Shape, View
from matmill._options import Settings
from matmill._types import INTEGER, numpy_dtype

Report: TypeAlias = dict[str, Any]
Run: TypeAlias = Callable[[_job.Target, list[Array]], Report]  # The arrays are the target's.


def value_type(usual_output: str) -> str:
    """Unless another is asked for, values keep the type of the sums that they were chosen by."""
    return usual_output if usual_output in ("f64", "c64", "c128", *INTEGER) else "f32"


def pair_of(out: Any, settings: Settings) -> list[Array]:
    if not settings.top_k or not isinstance(out, tuple | list) or len(out) != 2:
        raise TypeError("out must be a path, or for top_k a pair of arrays: (values, indices)")
    return [_job.to_output(array) for array in out]


def top_k(
    run: Run, shape: Shape, type: str, model: Array, given: list[Array], dry_run: bool
) -> tuple[Report, tuple[Any, ...]]:
    """`shape` has one axis or two. `given` is empty, or the caller's values and indices."""
    for array in given:
        if array.shape != shape:
            raise ValueError(f"an array of out has shape {array.shape}, but top_k gives {shape}")
    # JAX may have no 64-bit integers, and of a library known through DLPack nothing can be made.
    home = model if model.follows_stream else NumpyArray(0.0)
    if dry_run:
        types = [x.type for x in given] or [type, "i64"]
        rows, cols = (1, *shape)[-2:]
        # Values and indices start at one place, and alternate so as not to overlap.
        place = _job.Planned(given[0] if given else home, (), "i64")
        starts = zip((place.layout().address + 8 * i for i in (0, 1)), types, strict=True)
        return run([View(*start, False, rows, cols, 16 * cols, 16) for start in starts], []), ()
    arrays = [x.as_output() for x in given] or [home.empty(shape, type), home.empty(shape, "i64")]
    layouts = (x.layout() if len(shape) == 2 else x.layout().with_axis(-2) for x in arrays)
    report = run([layout.view() for layout in layouts], arrays)
    if not given:
        return report, tuple(x.value if home is model else model.adopt(x.value) for x in arrays)
    for array, result in zip(given, arrays, strict=True):
        array.assign(result)
    return report, tuple(array.value for array in given)


def matches(run: Run, model: Array) -> tuple[Report, tuple[Any, ...]]:
    """Rows, columns and values."""
    held = bytearray(), bytearray(), bytearray()

    def take(*parts: bytes) -> None:
        for whole, part in zip(held, parts, strict=True):
            whole.extend(part)

    report = run(take, [])
    pairs = zip(held, ("i64", "i64", report["out_type"]), strict=True)
    return report, tuple(model.adopt(np.frombuffer(x, numpy_dtype(type))) for x, type in pairs)
