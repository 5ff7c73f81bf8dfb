"""matmill.matmul and matmill.gram: the shapes of numpy.matmul, over gemm and multiply."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from matmill import _core, _resident
from matmill._core import quick_job, quick_matmul
from matmill._options import DEFAULT_BETA, Options, quick_codes
from matmill._product import Product
from matmill._shutdown import Call

if TYPE_CHECKING:
    from typing_extensions import Unpack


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

    `a` and `b` are NumPy, PyTorch, CuPy or JAX arrays, paths, what matmill.open gives, SciPy's
    sparse matrices, or arrays that are read in slices, such as h5py's, Zarr's and Dask's. The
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
        missing: with normalize, each pair uses only the places where neither has this value,
            which may be NaN.
        metric: "euclidean" or "sqeuclidean", for the distances from a's rows to b's columns in
            place of their products. The next two options then keep the least.
        top_k: return only each row's largest entries, as (values, indices).
        threshold: return only the entries at or above this, as (rows, cols, values).
        absolute: make those two select by magnitude.
        offsets: the end of each group of a grouped product, as in torch._grouped_mm.
        scale_a, scale_b: for 8-bit inputs; one number, one for each row of a or column of b, or
            for fp8 one for each block of 1 x 128 or 128 x 128 of a, and likewise of b.T.
        batch_invariant: give a row the same bits whatever the other rows are, and however many.
            These four take arrays in memory, and run on the device that those are on.
        labels: return a DataFrame with the labels of a's rows and b's columns, or write them.
        device: "auto", "cpu", a GPU's index, a list of them, or "all".
        gpu_memory, host_memory: budgets, in bytes or as text such as "3GB".
        verify: check the result, and raise VerificationError if it is wrong.
        dry_run: compute nothing, and return the plan as a dict.
        from_scratch: discard an unfinished output file instead of continuing it.
        overwrite: replace an output file that holds other arrays too.
        progress: True for a tqdm bar, or a function that takes the fraction done.
        stream: the CUDA stream for arrays on a GPU, or its address.
    """
    if not options and out_dtype is None:
        result = quick_matmul(a, b, out, alpha, beta)
        if result is not None:
            return result
    return _general([a, b], out, out_dtype, alpha, beta, options)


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

    The product is exactly symmetric, or Hermitian.
    It has matmul's options too, but for those about b and those that need arrays in memory.

    Options:
        standardize_features: give each column of a mean 0 and variance 1.
        kinship: give the relationship matrix of PLINK and GCTA, from counts of 0, 1 and 2.
        missing: alone or with standardize_features, such entries get their column's mean.
    """
    if not options and out is out_dtype is None and _is_unscaled(alpha, beta):
        result = quick_job(a, None, 0, 0, 0)
        if result is not None:
            return result
    if foreign := options.keys() & {"transpose_b", "conjugate_b", *_resident.OPTIONS}:
        raise TypeError(f"{min(foreign)!r} is no option of gram; see help(matmill.gram)")
    return _general([a], out, out_dtype, alpha, beta, options)


def trim() -> None:
    """Gives back the GPU and pinned memory that matmill keeps for later calls.

    The workspace of PyTorch's and CuPy's arrays is in those libraries' own pools.
    """
    _core.trim()


def _is_unscaled(alpha: complex, beta: complex) -> bool:
    return type(alpha) is int and alpha == 1 and beta is DEFAULT_BETA


def _compute(
    factors: list[Any], out: Any, out_dtype: Any, alpha: complex, beta: complex, options: Options
) -> Any:
    plain = out is out_dtype is None and _is_unscaled(alpha, beta) and factors[-1] is not None
    if plain and (codes := quick_codes(options)) and any(codes):
        result = quick_job(factors[0], factors[1] if factors[1:] else None, *codes)
        if result is not None:
            return result
    with Call():
        if _resident.asks_for_it(options):
            return _resident.multiply(factors, out, out_dtype, alpha, beta, options)
        return Product(factors, out, out_dtype, alpha, beta, options).run()


_run_uncompiled: Callable[..., Any] | None = None


def _general(*arguments: Any) -> Any:
    """torch.compile must end its graph here, since it cannot follow work on addresses."""
    global _run_uncompiled
    if _run_uncompiled is None and hasattr(sys.modules.get("torch._dynamo"), "disable"):
        _run_uncompiled = sys.modules["torch"].compiler.disable(_compute)
    return (_run_uncompiled or _compute)(*arguments)
