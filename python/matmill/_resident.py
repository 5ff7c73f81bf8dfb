"""matmul with offsets, scales or batch_invariant, which runs where its arrays are."""

import numbers
from typing import Any

import numpy as np

from matmill import _core, _job
from matmill._arrays import overlap
from matmill._arrays.base import Array, NumpyArray
from matmill._arrays.frameworks import check_scalar
from matmill._arrays.layout import Layout, Shape, batch_shape
from matmill._groups import gemm_calls, grouped_shape
from matmill._options import Options, Settings, read_options
from matmill._types import FP8

OPTIONS = ("offsets", "scale_a", "scale_b", "batch_invariant")
_ALLOWED = {*OPTIONS, "transpose_a", "transpose_b", "out_type", "precision", "device", "stream"}


def asks_for_it(options: Options) -> str | None:
    """The first option that does."""
    return next((name for name in OPTIONS if _is_set(options.get(name))), None)


def _is_set(value: object) -> bool:
    return value is not None and value is not False


def _in_memory(name: str, value: Any, cause: str) -> Array:
    array = _job.to_operand(value, 0)
    if not isinstance(array, Array):
        raise TypeError(f"{cause} needs arrays in memory, but {name} is read in blocks; load it")
    return array


def _beside(model: Array, name: str, value: Any, cause: str) -> Array:
    """Lists and ndarrays are copied to the operands' GPU."""
    array = _in_memory(name, value, cause)
    if model.gpu is not None and isinstance(array, NumpyArray):
        return _in_memory(name, model.adopt(np.array(array.value)), cause)
    return array


def _as_type(array: Array, type: str) -> Array:
    return array if array.readable and array.type == type else array.cast(type)


def _scale_layout(name: str, scale: Array) -> Layout:
    """A vector has one for each row of a, or for each column of b."""
    layout = scale.layout()
    while len(layout.shape) < 2:
        layout = layout.with_axis(-1 if name == "scale_a" else -2)
    return layout


def _result_shape(a: Shape, b: Shape, offsets: Array | None) -> Shape:
    if offsets:
        return grouped_shape(a, b, offsets.shape)
    return (*batch_shape(a, b), *a[-2:-1], *(b[-1:] if b[1:] else ()))


def _check_devices(arrays: dict[str, Array], settings: Settings, cause: str) -> None:
    places = {name: "cpu" if x.gpu is None else str(x.gpu) for name, x in arrays.items()}
    if settings.device != "auto":
        places["device"] = settings.device
    if len({*places.values()}) > 1:
        found = ", ".join(f"{name}: {place}" for name, place in places.items())
        raise ValueError(f"{cause} runs where its arrays are, but the devices differ ({found})")


def _input_type(a: Array, b: Array, cause: str) -> str:
    type = _core.common_type(a.type, b.type)
    if type != "i8" and a.holds_integers() and b.holds_integers():
        raise TypeError(f"{cause} cannot keep a product of integers exact; convert them to floats")
    return type


def multiply(
    factors: list[Any], out: Any, out_dtype: Any, alpha: complex, beta: complex, options: Options
) -> Any:
    check_scalar("alpha", alpha)
    check_scalar("beta", beta)
    settings = read_options(out_dtype, alpha, beta, options)
    cause = str(asks_for_it(options))
    if others := [name for name in options.keys() - _ALLOWED if _is_set(options.get(name))]:
        raise ValueError(f"{cause} does not go with {min(others)}")
    if beta != 0 and out is None:
        raise ValueError("beta is not 0, but there is nothing to add; pass out=ARRAY")
    inputs = {name: _in_memory(name, x, cause) for name, x in zip("ab", factors, strict=True)}
    model = _job.model_for_result(list(inputs.values()))
    given = None if out is None else _job.to_output(out)
    type = _input_type(inputs["a"], inputs["b"], cause)
    scales = {x: options.get(x) for x in ("scale_a", "scale_b") if _is_set(options.get(x))}
    if scales and type not in (*FP8, "i8"):
        raise TypeError(f"{min(scales)} is for 8-bit inputs, but these are {type}")
    usual = "f32" if type == "i8" else _core.result_type(type, 1, alpha, beta, None)
    out_type = settings.out_type or (given.type if given else usual)

    with _job.using([*inputs.values(), *([given] if given else [])], settings.stream):
        for name, scale in scales.items():
            if isinstance(scale, numbers.Real):  # It needs no copy, which a graph could not hold.
                alpha *= float(scale)
            else:
                inputs[name] = _as_type(_beside(model, name, scale, cause), "f32")
        offsets = None
        if _is_set(options.get("offsets")):
            offsets = _beside(model, "offsets", options["offsets"], cause)
            if not offsets.readable:
                raise TypeError(f"offsets is {offsets.value.dtype}, but must be int32 or int64")
        for name in "ab":
            inputs[name] = _as_type(inputs[name], type)
        layouts = {
            name: _scale_layout(name, x) if name in scales else x.layout()
            for name, x in inputs.items()
        }
        for name in "ab":
            if options.get(f"transpose_{name}"):
                layouts[name] = layouts[name].transposed()
        shape = _result_shape(layouts["a"].shape, layouts["b"].shape, offsets)
        if offsets:
            inputs["offsets"] = offsets
        if given and (given.shape, given.type) != (shape, out_type):
            raise ValueError(
                f"out is {given.shape} of {given.type}, but the result is {shape} of {out_type}"
            )
        c = given.as_output() if given else model.empty(shape, out_type)
        _check_devices({**inputs, "out": c}, settings, cause)
        if given:
            overlap.check_array(given, list(inputs.values()), [])
        _run(c, inputs, layouts, alpha, beta, settings, bool(options.get("batch_invariant")))
        if not given:
            return c.result()
        given.assign(c)
    return out


def _run(
    c: Array,
    inputs: dict[str, Array],
    layouts: dict[str, Layout],
    alpha: complex,
    beta: complex,
    settings: Settings,
    batch_invariant: bool,
) -> None:
    a, b, result = layouts.pop("a"), layouts.pop("b"), c.layout()
    if len(b.shape) == 1:
        b, result = b.with_axis(-1), result.with_axis(-1)
    if len(a.shape) == 1:
        a, result = a.with_axis(-2), result.with_axis(-2)
    offsets = inputs["offsets"].layout() if "offsets" in inputs else None
    for name, scale in layouts.items():
        batch = result.shape[:-2]
        if not offsets and np.broadcast_shapes(scale.shape[:-2], batch) != batch:
            raise ValueError(f"{name} has shape {scale.shape}, but the batch is {batch}")
    arrays = [c, *inputs.values()]
    with _job.ordered(arrays, settings.stream) as stream:
        for call in gemm_calls({"a": a, "b": b, "c": result, **layouts}, offsets):
            _core.gemm(
                c.gpu,
                alpha=alpha,
                beta=beta,
                precision=settings.precision,
                stream=stream,
                allocate=_job.allocator(arrays, stream),
                batch_invariant=batch_invariant,
                **call,
            )
