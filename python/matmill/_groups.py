"""The shapes of grouped products, and any product in memory as calls of gemm."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

from matmill._arrays.layout import Batches, Layout, View

# By the operands' numbers of axes, in the order of the library's codes: along m, n and k.
_FORMS = ((2, 3), (3, 2), (2, 2))


def grouped_shape(a: Sequence[int], b: Sequence[int], offsets: Sequence[int]) -> tuple[int, ...]:
    """That of the result, from those of the operands and the offsets. The sizes may be symbols."""

    def refusal(reason: str) -> ValueError:
        return ValueError(f"the operands have shapes {tuple(a)} and {tuple(b)}, but {reason}")

    if len(offsets) != 1 or offsets[0] == 0:
        raise ValueError(f"offsets has shape {tuple(offsets)}, but must list each group's end")
    if (len(a), len(b)) not in _FORMS:
        raise refusal("with offsets one has two axes, and the other two or three")
    if a[-1] != b[-2]:
        raise refusal(f"{a[-1]} columns meet {b[-2]} rows")
    if len(a) == len(b):
        return offsets[0], a[0], b[1]
    if (count := a[0] if len(a) == 3 else b[0]) != offsets[0]:
        raise refusal(f"offsets has {offsets[0]} ends for those {count} groups")
    return a[-2], b[-1]


def _as_batch(name: str, layout: Layout, groups: int) -> View:
    if layout.shape[:-2] not in ((), (1,), (groups,)):
        raise ValueError(
            f"{name} has shape {layout.shape}, but must be one matrix, or one for each of "
            f"{groups} groups"
        )
    batch = layout.shape[0] if layout.shape[2:] else 1
    return layout.view()._replace(batch=batch, batch_stride=layout.stride(-3))


def gemm_calls(layouts: dict[str, Layout], offsets: Layout | None) -> Iterator[dict[str, Any]]:
    """The arguments of each call. `layouts` has a, b and c, and then any bias and scales."""
    if offsets is None:
        for views in Batches(list(layouts.values()), len(layouts) == 3, sys.maxsize):
            yield dict(zip(layouts, views, strict=True))
        return
    if offsets.type not in ("i32", "i64"):
        raise TypeError(f"offsets is {offsets.type}, but must be int32 or int64")
    yield {
        **{name: _as_batch(name, layout, offsets.shape[0]) for name, layout in layouts.items()},
        "offsets": offsets.with_axis(-2).view(),
        "group_axis": _FORMS.index((len(layouts["a"].shape), len(layouts["b"].shape))),
    }
