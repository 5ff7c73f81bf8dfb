"""A relationship matrix from genotypes on disk, and the pairs of people who are closely related.

    python kinship.py cohort.bed kinship.npy
    python kinship.py genotypes.npy kinship.npy --missing -1

The input has a row for each person and a column for each variant.
"""

import argparse

import numpy as np

import matmill


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes a kinship matrix, and lists relatives.")
    parser.add_argument("genotypes", help="a PLINK .bed, or any other operand of matmill's")
    parser.add_argument("output", help="a .npy file")
    parser.add_argument("--missing", type=int, help="the code of a missing call in an array")
    parser.add_argument("--cutoff", type=float, default=0.35, help="siblings have about 0.5")
    arguments = parser.parse_args()
    matmill.gram(arguments.genotypes, out=arguments.output, kinship=True, missing=arguments.missing)
    for person, row in enumerate(np.load(arguments.output, mmap_mode="r")):
        for relative in np.flatnonzero(row[:person] >= arguments.cutoff):
            print(relative, person, f"{row[relative]:.2f}")


if __name__ == "__main__":
    main()
