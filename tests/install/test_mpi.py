"""The installed mpi component, used as its users would."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, CMAKE, ROOT, library_directory, run

PROJECT = f"""
    cmake_minimum_required(VERSION 3.16)
    project(user C)
    find_package(MPI REQUIRED)
    find_package(matmill 0.1 REQUIRED COMPONENTS mpi)
    add_executable(summa "{ROOT}/examples/summa.c")
    target_link_libraries(summa PRIVATE matmill::mpi MPI::MPI_C)
"""


def check_example(program, **environment):
    assert run(os.environ["MATMILL_MPIRUN"], "-n", "2", program, **environment) == "9045050\n"


def test_find_package(tree):
    Path("CMakeLists.txt").write_text(PROJECT)
    run(CMAKE, "-S.", "-Bbuild", f"-DCMAKE_PREFIX_PATH={tree}")
    run(CMAKE, "--build", "build")
    check_example("build/summa")


@pytest.mark.skipif(not shutil.which("pkg-config"), reason="pkg-config is not installed")
def test_pkg_config(tree):
    libraries = library_directory(tree)
    flags = run(
        "pkg-config", "--cflags", "--libs", "matmill-mpi", PKG_CONFIG_PATH=f"{libraries}/pkgconfig"
    )
    run("mpicc", ROOT / "examples/summa.c", *shlex.split(flags))
    check_example("./a.out", LD_LIBRARY_PATH=str(libraries))


def test_needs(tree):
    libraries = library_directory(tree)
    assert "not found" not in run("ldd", libraries / "libmatmill_scalapack.so")
    for path in (tree / "bin/matmill", libraries / "libmatmill.so"):
        assert "libmpi" not in run("ldd", path)


def test_the_rest_is_whole_without_it(tmp_path):
    for component in ("runtime", "development"):
        run(CMAKE, "--install", BUILD, "--prefix", "part", "--component", component)
    assert not list(Path("part").glob("lib*/**/libmatmill_scalapack*"))
    Path("CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.16)
        project(user C)
        find_package(matmill REQUIRED)
        message("found without")
        find_package(matmill REQUIRED COMPONENTS mpi)
    """)
    words = [CMAKE, "-S.", "-Bbuild", f"-DCMAKE_PREFIX_PATH={tmp_path}/part"]
    errors = subprocess.run(words, capture_output=True, text=True).stderr
    assert re.search("found without.*without its mpi component", " ".join(errors.split()))
