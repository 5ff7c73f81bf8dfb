"""Compiles the library's CUDA sources with another toolkit, as a build's own commands do.

    check_toolkit.py BUILD TOOLKIT [--whole]

It takes the oldest GPU of each source. Without --whole, it stops after the compilers' front ends.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# The host code that sees CUDA's types or calls it.
HOST = re.compile(r'#include "(runtime/cuda|kernels/cublas/library|kernels/sm90/tensor_map)\.hpp"')


def translated(command: str, source: Path, toolkit: Path, whole: bool) -> list[str]:
    words = shlex.split(command.replace("-isystem ", "-isystem="))
    flags = [
        word.replace("-isystem=", "-I")
        for word in words
        if word.startswith(("-D", "-I", "-isystem=", "-std=", "--expt-", "-ccbin"))
    ]
    own = f"-I{next(toolkit.glob('targets/*/include'))}"
    if source.suffix == ".cpp":
        return [words[0], own, *flags, "-fsyntax-only", str(source)]
    oldest = min(re.findall(r"arch=compute_(\d+a?)", command))
    # Portable kernels go further back in CUDA 12.
    if oldest == "75" and not re.search("passes|turing", command.split(" -o ")[-1]):
        oldest = "50"
    steps = ["-c"] if whole else ["-ptx", "-fdevice-syntax-only"]
    target = f"-gencode=arch=compute_{oldest},code={'sm' if whole else 'compute'}_{oldest}"
    nvcc = [str(toolkit / "bin/nvcc"), "-Wno-deprecated-gpu-targets", target]
    return [*nvcc, own, *flags, *steps, str(source), "-o", os.devnull]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("toolkit", type=Path)
    parser.add_argument("--whole", action="store_true", help="generate machine code too")
    options = parser.parse_args()
    commands = []
    for entry in json.loads((options.build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source.is_relative_to(ROOT / "src") and (
            source.suffix == ".cu" or HOST.search(source.read_text())
        ):
            commands.append(translated(entry["command"], source, options.toolkit, options.whole))
    if not commands:
        sys.exit(f"{options.build} is not a build with CUDA")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = sum(status != 0 for status in pool.map(subprocess.call, commands))
    print(f"{len(commands) - failures} of {len(commands)} sources compile with {options.toolkit}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
