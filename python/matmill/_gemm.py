"""A product of arrays on one device, as calls of gemm."""

import sys
from collections.abc import Sequence

from matmill import _core, _job
from matmill._arrays.base import Array
from matmill._arrays.layout import Batches, Layout
from matmill._options import Settings

# Ctrl-C is noticed between calls of the library, which on the host have about this much work. A
# matrix counts for at least the second figure.
_WORK_PER_CALL, _LEAST_WORK = 2**28, 2**12


def run(
    arrays: Sequence[Array],
    layouts: Sequence[Layout],
    alpha: complex,
    beta: complex,
    settings: Settings,
    show: _job.Show | None = None,
    count_overflows: bool = False,
) -> int:
    """Both lists have A, B and C, the second as matrices. Returns the count of overflows."""
    a, b, c = arrays
    if c.gpu is None:
        work = layouts[0].shape[-2] * layouts[0].shape[-1] * layouts[1].shape[-1]
        most = max(_WORK_PER_CALL // max(work, _LEAST_WORK), 1)
        batches = Batches(layouts, len(b.shape) <= 2, most)
    else:
        batches = Batches(layouts, True, sys.maxsize)
    overflowed = 0
    with _job.ordered([c, a, b], settings.stream) as stream:
        allocate = _job.allocator([c, a, b], stream)
        for done, (left, right, result) in enumerate(batches):
            if show:
                show(done / len(batches))
            overflowed += _core.gemm(
                c.gpu,
                left,
                right,
                result,
                alpha,
                beta,
                settings.precision,
                stream,
                allocate=allocate,
                count_overflows=count_overflows,
            )
    return overflowed
