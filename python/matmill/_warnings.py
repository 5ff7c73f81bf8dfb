"""Warnings, at the caller's line and in Python's terms."""

import re
import sys
import warnings

_OURS = ("matmill", "matmill._arrays", "matmill._sources", "torch._dynamo")
_CURES = {
    "f16": 'use out_dtype="f32"',
    "bf16": 'use type="f64"',
    "f32": 'use type="f64"',
    "c64": 'use type="c128"',
}


def warn(message: str, category: type[Warning] = RuntimeWarning) -> None:
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") in _OURS:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_of_overflow(count: int, type: str) -> None:
    entries, their = ("1 entry", "its") if count == 1 else (f"{count} entries", "their")
    cure = _CURES.get(type, "scale the inputs down")
    warn(f"{entries} of the result overflowed {type}, though {their} inputs are finite; {cure}")


def with_keywords(message: str) -> str:
    """The library's message, with the command's flags written as Python's options."""
    message = re.sub(r"(?<= )--out-type (\w+)", r'out_dtype="\1"', message)
    message = re.sub(r"(?<= )--type (\w+)", r'type="\1"', message)
    return re.sub(r"(?<!\S)--(overwrite|labels)\b", r"\1=True", message)
