"""Calls BLAS by any of its spellings, and checks the result without it."""

import ctypes

import numpy as np

TYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
CBLAS = {"N": 111, "T": 112, "C": 113, "R": 114, "U": 121, "L": 122}
SPELLINGS = [
    *("{}_", "{}_64", "{}_64_", "scipy_{}_", "scipy_{}_64_"),
    *("cblas_{}", "cblas_{}_64", "cblas_{}64_", "scipy_cblas_{}", "scipy_cblas_{}64_"),
]
process = ctypes.CDLL(None)
random = np.random.default_rng(1)


def call(spelling, routine, order, *arguments):
    """Letters are strings, sizes are ints, scalars are NumPy's, and `order` is "F" or "C"."""
    integer = ctypes.c_int64 if "64" in spelling else ctypes.c_int32
    fortran = "cblas" not in spelling

    def convert(value):
        if isinstance(value, str):
            return value.encode() if fortran else CBLAS[value.upper()]
        if isinstance(value, int):
            return ctypes.byref(integer(value)) if fortran else integer(value)
        if isinstance(value, np.floating) and not fortran:
            return np.ctypeslib.as_ctypes_type(value.dtype)(value)
        return np.asarray(value).ctypes.data_as(ctypes.c_void_p)

    first = [] if fortran else [101 if order == "C" else 102]
    process[spelling.format(routine)](*first, *map(convert, arguments))


def padded(letter, shape, order):
    """Small integers, so that products are exact: the whole array, a view of `shape`, and ld."""
    whole = random.integers(-3, 4, (shape[0] + 3, shape[1] + 2, 2))
    whole = whole[..., 0] + 1j * whole[..., 1] if letter in "cz" else whole[..., 0]
    whole = whole.astype(TYPES[letter], order=order)
    return whole, whole[: shape[0], : shape[1]], whole.shape[order == "C"]


def operand(letter, op, rows, cols, order):
    """What is stored, its ld, and what `op` makes of it."""
    turned = op.upper() in "TC"
    _, stored, ld = padded(letter, (cols, rows) if turned else (rows, cols), order)
    meant = stored.T if turned else stored
    return stored, ld, np.array(meant.conj() if op.upper() in "CR" else meant)


def check(routine, ops, shape, alpha=2, beta=-3, spelling="{}_", order="F"):
    """Whatever BLAS must not read holds NaN, and whatever it must not write is compared."""
    letter, kind = routine[0], routine[1:]
    m, n, k = shape
    if letter in "cz" and kind != "herk":
        alpha, beta = (x if x in (0, 1) else x + 1j for x in (alpha, beta))
    scalar = TYPES[letter] if kind != "herk" else TYPES[letter](0).real.dtype.type
    if kind == "gemm":
        a, lda, left = operand(letter, ops[0], m, k, order)
        b, ldb, right = operand(letter, ops[1], k, n, order)
        part = np.ones((m, n), bool)
        arguments = (m, n, k, scalar(alpha), a, lda, b, ldb)
    else:
        a, lda, left = operand(letter, ops[1], n, k, order)
        right = left.T.conj() if kind == "herk" else left.T
        part = np.tri(n, dtype=bool).T if ops[0].upper() == "U" else np.tri(n, dtype=bool)
        arguments = (n, k, scalar(alpha), a, lda)

    whole, c, ldc = padded(letter, part.shape, order)
    result = alpha * np.einsum("ik,kj->ij", left, right) + beta * c
    if kind == "herk" and not (alpha * k == 0 and beta == 1):
        np.fill_diagonal(result.imag, 0)
        np.fill_diagonal(c.imag, np.nan)
    expected = whole.copy()
    np.copyto(expected[: c.shape[0], : c.shape[1]], result, where=part)
    if beta == 0:
        c[part] = np.nan
    if alpha == 0:
        a[...] = np.nan

    call(spelling, routine, order, *ops, *arguments, scalar(beta), c, ldc)
    np.testing.assert_array_equal(whole, expected, f"{spelling.format(routine)} {ops} {order}")
