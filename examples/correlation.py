"""The correlations between the rows of a matrix on disk. Neither matrix needs to fit in RAM.

    matmill convert normal:100000x2000 a.npy
    python correlation.py a.npy correlation.npy --host-memory 8GB

If it is interrupted, the same command continues it.
"""

import argparse

import numpy as np

import matmill


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes a correlation matrix.")
    parser.add_argument("matrix", help="a file, or any other operand of matmill's")
    parser.add_argument("output", help="a .npy file")
    parser.add_argument("--columns", action="store_true", help="the variables are the columns")
    parser.add_argument("--host-memory", help="such as 8GB")
    arguments = parser.parse_args()
    matmill.gram(
        arguments.matrix,
        out=arguments.output,
        transpose_a=arguments.columns,
        normalize="correlation",
        host_memory=arguments.host_memory,
    )
    # A memmap reads only the rows that are used.
    others = np.load(arguments.output, mmap_mode="r")[0, 1:]
    closest = np.nanargmax(others)
    print(f"variable 0 is closest to {closest + 1}, with r = {others[closest]:.3f}")


if __name__ == "__main__":
    main()
