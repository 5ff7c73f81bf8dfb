"""The options of a product, as callers write them and as the library takes them."""

import operator
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from matmill._core import max_top_k, parse_size
from matmill._types import parse_type


class Options(TypedDict, total=False):
    transpose_a: bool
    transpose_b: bool
    conjugate_a: bool
    conjugate_b: bool
    add: Any
    type: Any
    out_type: Any
    precision: Literal["auto", "strict", "tf32"]
    normalize: Literal["center", "cosine", "correlation"] | None
    standardize_features: bool
    kinship: bool
    missing: float | None
    metric: Literal["euclidean", "sqeuclidean"] | None
    top_k: int | None
    threshold: float | None
    absolute: bool
    offsets: Any
    scale_a: Any
    scale_b: Any
    batch_invariant: bool
    device: str | int | Sequence[str | int]
    gpu_memory: str | float | None
    host_memory: str | float | None
    verify: bool
    dry_run: bool
    from_scratch: bool
    overwrite: bool
    labels: bool
    progress: bool | Callable[[float], object] | None
    stream: Any


class _Default(int):
    """A default that can be told from the same number written out."""


DEFAULT_BETA = _Default(0)

_PRECISIONS = ("auto", "strict", "tf32")  # In the order of their codes.
_NORMALIZE = (None, "center", "cosine", "correlation")  # Likewise.
_METRICS = (None, "euclidean", "sqeuclidean")  # Likewise.
_QUICK = {"top_k", "normalize", "metric"}


@dataclass(slots=True)
class Settings:
    alpha: complex
    beta: complex
    type: str | None
    out_type: str | None
    precision: int
    normalize: int
    standardize_features: bool
    kinship: bool
    missing: float | None
    metric: int
    top_k: int  # 0 is none, as in the library.
    threshold: float | None
    absolute: bool
    device: str
    gpu_memory: int  # 0 is the default, as in the library.
    host_memory: int
    verify: bool
    dry_run: bool
    from_scratch: bool
    overwrite: bool
    labels: bool
    progress: bool | Callable[[float], object] | None
    stream: int | None

    @property
    def has_gaps(self) -> bool:
        return self.kinship or self.missing is not None

    @property
    def rescales(self) -> bool:
        return bool(self.normalize or self.metric) or self.standardize_features or self.has_gaps

    @property
    def makes_unit_vectors(self) -> bool:
        return _NORMALIZE[self.normalize] in ("cosine", "correlation")

    @property
    def must_wait(self) -> bool:
        """Whether the call blocks, even for arrays that are all on one GPU."""
        reports = self.verify or self.dry_run or self.progress or self.has_gaps
        return bool(reports or self.gpu_memory or self.host_memory) or self.threshold is not None

    @property
    def selects(self) -> bool:
        return bool(self.top_k) or self.threshold is not None or self.absolute


def read_options(out_dtype: Any, alpha: complex, beta: complex, options: Options) -> Settings:
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"{min(unknown)!r} is no option; see help(matmill.matmul)")
    if beta is DEFAULT_BETA and options.get("add") is not None:
        beta = 1
    out_type = _type("out_dtype", out_dtype)
    other_name = _type("out_type", options.get("out_type"))
    if out_type and other_name and out_type != other_name:
        raise ValueError(f"out_dtype is {out_type}, but out_type is {other_name}; give just one")
    precision = options.get("precision", "auto")
    if precision not in _PRECISIONS:
        raise ValueError(f"precision is {precision!r}, but must be 'auto', 'strict' or 'tf32'")
    normalize, missing = options.get("normalize"), options.get("missing")
    if normalize not in _NORMALIZE:
        raise ValueError(f"normalize is {normalize!r}, but must be one of {_NORMALIZE}")
    if (metric := options.get("metric")) not in _METRICS:
        hint = '; for cosines, pass normalize="cosine"' if str(metric) == "cosine" else ""
        raise ValueError(f"metric is {metric!r}, but must be one of {_METRICS}{hint}")
    top_k, threshold = options.get("top_k"), options.get("threshold")
    if top_k is not None and not 1 <= operator.index(top_k) <= max_top_k:
        raise ValueError(f"top_k is {top_k}, but must be from 1 to {max_top_k}")
    return Settings(
        alpha=complex(alpha),
        beta=complex(beta),
        type=_type("type", options.get("type")),
        out_type=out_type or other_name,
        precision=_PRECISIONS.index(precision),
        normalize=_NORMALIZE.index(normalize),
        standardize_features=bool(options.get("standardize_features")),
        kinship=bool(options.get("kinship")),
        missing=None if missing is None else float(missing),
        metric=_METRICS.index(metric),
        top_k=int(top_k or 0),
        threshold=None if threshold is None else float(threshold),
        absolute=bool(options.get("absolute")),
        device=_device(options.get("device", "auto")),
        gpu_memory=_size("gpu_memory", options.get("gpu_memory")),
        host_memory=_size("host_memory", options.get("host_memory")),
        verify=bool(options.get("verify")),
        dry_run=bool(options.get("dry_run")),
        from_scratch=bool(options.get("from_scratch")),
        overwrite=bool(options.get("overwrite")),
        labels=bool(options.get("labels")),
        progress=options.get("progress"),
        stream=_stream(options.get("stream")),
    )


def quick_codes(options: Options) -> tuple[int, int, int] | None:
    """top_k, normalize and metric as the library takes them, if they are all that is set."""
    top_k = options.get("top_k")
    normalize, metric = options.get("normalize"), options.get("metric")
    known = options.keys() <= _QUICK and normalize in _NORMALIZE and metric in _METRICS
    if known and (top_k is None or (type(top_k) is int and 1 <= top_k <= max_top_k)):
        return top_k or 0, _NORMALIZE.index(normalize), _METRICS.index(metric)
    return None


def encoded_path(path: str | bytes | os.PathLike[Any]) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError(f"{path!r} holds a null character")
    return encoded


def _type(option: str, dtype: Any) -> str | None:
    return None if dtype is None else parse_type(option, dtype)


def _device(device: str | int | Sequence[str | int]) -> str:
    if isinstance(device, Sequence) and not isinstance(device, str):
        return ",".join(map(str, device))
    return str(device)


def _size(option: str, size: str | float | None) -> int:
    return 0 if size is None else parse_size(encoded_path(str(size)), option)


def _stream(stream: Any) -> int | None:
    """A stream's address. CUDA's legacy default stream has two, of which this gives 0."""
    if stream is None:
        return None
    if hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    address = operator.index(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream)))
    if not 0 <= address < 2**64:
        raise ValueError(f"stream is {address}, which is not the address of a CUDA stream")
    return 0 if address == 1 else address
