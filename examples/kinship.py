"""A kinship matrix from genotypes on disk, and the pairs of people who are closely related.

    python kinship.py genotypes.npy kinship.npy

The input is int8, with a row for each person and a column for each variant. An entry counts the
copies of one allele, or is -1 where the call is missing.
"""

import argparse

import numpy as np

import matmill


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes a kinship matrix, and lists relatives.")
    parser.add_argument("genotypes", help="a file, or any other operand of matmill's")
    parser.add_argument("output", help="a .npy file")
    parser.add_argument("--missing", type=int, default=-1)
    parser.add_argument("--cutoff", type=float, default=0.35, help="siblings have about 0.5")
    arguments = parser.parse_args()
    genotypes = matmill.open(arguments.genotypes)
    matmill.gram(
        genotypes,
        out=arguments.output,
        standardize_features=True,
        missing=arguments.missing,
        alpha=1 / genotypes.shape[1],
    )
    for person, row in enumerate(np.load(arguments.output, mmap_mode="r")):
        for relative in np.flatnonzero(row[:person] >= arguments.cutoff):
            print(relative, person, f"{row[relative]:.2f}")


if __name__ == "__main__":
    main()
