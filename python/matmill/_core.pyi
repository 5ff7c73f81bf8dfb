from collections.abc import Callable
from types import ModuleType
from typing import Any

from matmill._arrays.base import Allocate
from matmill._job import Target
from matmill._arrays.layout import View
from matmill._options import Settings

version: str

class VerificationError(ArithmeticError): ...

def gemm(
    gpu: int | None,
    a: View,
    b: View,
    c: View,
    alpha: complex = 1,
    beta: complex = 0,
    precision: int = 0,
    stream: int = 0,
    bias: View | None = None,
    activation: int = 0,
    scale_a: View | None = None,
    scale_b: View | None = None,
    allocate: Callable[[int], tuple[object, int] | None] | None = None,
    count_overflows: bool = False,
    offsets: View | None = None,
    group_axis: int = 0,
    batch_invariant: bool = False,
) -> int:
    """`allocate` gives the owner and address of that many bytes of workspace, or None.

    Returns how many entries overflowed, if that is asked for and the product is in RAM.
    """

max_i32_k: int
max_top_k: int

def common_type(a: str, b: str, /) -> str: ...
def result_type(type: str, k: int, alpha: complex, beta: complex, addend: str | None, /) -> str: ...
def compute_type(type: str, result: str, /) -> str: ...
def gemm_supports(type: str, result: str, /) -> bool: ...
def parse_size(text: bytes, name: str, /) -> int: ...
def trim() -> None: ...
def enter_call() -> None:
    """Counts this thread as in a call until leave_call. Neither returns after end_calls."""

def leave_call() -> None: ...
def end_calls() -> None:
    """Cancels the calls of all other threads, and waits for them."""

def describe_capsule(
    capsule: object, /
) -> tuple[int, str, tuple[int, ...], tuple[int, ...], bool]:
    """A DLPack tensor's address, type (or ""), shape, strides in bytes, and if it is writable."""

def know_torch(
    torch: ModuleType, most_host_work: float, warn_of_overflow: Callable[[int, str], None], /
) -> None:
    """Turns the next three on, if this PyTorch has DLPack's C exchange interface."""

def quick_matmul(a: object, b: object, out: object, alpha: object, beta: object, /) -> Any:
    """The product of two like matrices or batches of PyTorch's, or None for any other call."""

def quick_job(a: object, b: object, top_k: int, normalize: int, metric: int, /) -> Any:
    """What gram, if `b` is None, or matmul gives for like matrices on a GPU, or None."""

def quick_product(
    a: object, b: object, transposes: bool, bias: object, activation: int, attach: object, /
) -> Any:
    """What the operator would give for a matrix `b` or its transpose, or None."""

class Source:
    @staticmethod
    def open(operand: bytes, seed: int, host_memory: int, /) -> Source: ...
    @staticmethod
    def join(shards: list[Source], /) -> Source: ...
    @staticmethod
    def memory(view: View, /) -> Source: ...
    @staticmethod
    def reader(
        rows: int,
        cols: int,
        type: str,
        column_major: bool,
        identity: str,
        read: Callable[[int, tuple[int, int], tuple[int, int], int, int], None],
        /,
    ) -> Source:
        """`read` fills a block, given its address, shape, strides in bytes, row and column."""

    def transposed(self) -> Source: ...
    def conjugated(self) -> Source: ...
    def window(self, row: int, col: int, rows: int, cols: int, /) -> Source: ...
    def describe(self) -> tuple[int, int, str, int, str, bool]:
        """Its rows, columns, type, axes and notes, and whether it is stored as integers."""

    def labels(self, axis: int, /) -> list[bytes]: ...
    def with_labels(self, axis: int, labels: list[bytes], /) -> Source: ...
    def copy_to(self, target: View, /) -> None: ...

def multiply(
    a: Source,
    b: Source | None,
    add: Source | None,
    target: Target,
    settings: Settings,
    progress: Callable[[float], object] | None,
    stream: int | None,
    allocate: Allocate | None,
    /,
) -> dict[str, Any]:
    """Returns the report, or the forecast of a dry run.

    Without `b`, it is a Gram matrix. With a stream, it is only enqueued.
    """
