"""Compiles the manual's C and C++, each block as the body of a function."""

import os
import re
import subprocess

import pytest
from manual import PAGES, ROOT, blocks

# What the snippets leave to their reader.
DECLARATIONS = {
    "c": """
        #include <matmill/matmill.h>
        #include <stdio.h>
        extern matmill_context* context;
        extern struct CUstream_st* stream;
        extern matmill_view b, c;
        extern void* pa;
        extern int m, k;
    """,
    "cpp": """
        #include <matmill/matmill.hpp>
        #include <vector>
        extern matmill::Context context;
        extern CUstream_st* stream;
        extern matmill::GemmOptions options;
        extern matmill::View a, b, c, x, w, y, queries, corpus, values, indices;
        extern float *pa, *pb, *pc, *A, *B, *C, *bias, alpha, beta;
        extern int m, n, k, lda, ldb, ldc, experts, *ends;
        extern void* scratch;
        void link(std::int64_t, std::int64_t);
        void read_block(const matmill::View&, std::int64_t, std::int64_t);
        void write_block(const matmill::ConstView&, std::int64_t, std::int64_t);
    """,
}


@pytest.mark.parametrize(
    ("language", "compiler", "flags"),
    [("c", "CC", "-xc -std=c99"), ("cpp", "CXX", "-xc++ -std=c++20")],
)
def test_snippets_compile(language, compiler, flags):
    bodies = [
        re.sub(r"(?m)^#include.*", "", code)
        for text in PAGES.values()
        for _, code in blocks(text, language)
        if "mpi" not in code  # The programs in examples/ stand for it, since it needs MPI.
    ]
    assert bodies
    functions = (f"void snippet{i}(void) {{\n{body}}}\n" for i, body in enumerate(bodies))
    done = subprocess.run(
        [os.environ[compiler], *flags.split(), "-fsyntax-only", f"-I{ROOT}/include", "-"],
        input=DECLARATIONS[language] + "".join(functions),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
