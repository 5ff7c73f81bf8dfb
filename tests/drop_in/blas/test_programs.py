"""Other people's programs, unchanged. scripts/setup.sh installs them."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT

PROGRAMS = Path(os.environ.get("MATMILL_PROGRAMS", ROOT / ".deps/programs"))
LARGE = "`make test-all` installs it"


def netlib_file(name):
    for root in (PROGRAMS / "netlib", Path("/")):
        for path in root.glob(f"usr/lib/*/blas/{name}"):
            return path
    pytest.skip("the netlib testers, from Debian's libblas-test, are not installed")


@pytest.mark.parametrize("interface", ["fortran", "cblas"])
@pytest.mark.parametrize("letter", "sdcz")
def test_netlib(forced, letter, interface):
    fortran = interface == "fortran"
    tester = netlib_file(f"xblat3{letter}" if fortran else f"x{letter}cblat3")
    script = netlib_file(f"{letter}blat3.in" if fortran else f"{letter}in3").read_text()
    # Only the routines that the drop-in has, and sizes up to the testers' limit.
    script = re.sub(r"(?im)^(\w+(?:symm|hemm|trmm|trsm|2k) +)T", r"\1F", script)
    thorough = forced.device == "gpu" or os.environ.get("MATMILL_TEST_ALL")
    sizes = os.environ.get("MATMILL_NETLIB_SIZES", "0 1 65" if thorough else "0 1 17").split()
    script, edits = re.subn(
        r"(?m)^\d+( +NUMBER OF VALUES OF N)\n.*", rf"{len(sizes)}\1\n{' '.join(sizes)}", script
    )
    assert edits == 1

    libraries = [tester.parent, tester.parents[1], os.environ.get("LD_LIBRARY_PATH", "/lib")]
    done = forced(tester, input=script, LD_LIBRARY_PATH=":".join(map(str, libraries)))
    # They exit with 0 whatever they find.
    report = Path(f"{letter}blat3.out").read_text() if fortran else done.stdout
    routines = 3 if letter in "cz" else 2
    assert not re.search(r"FAIL|FATAL|SUSPECT|\*\*\*", report + done.stdout), report
    assert report.count("PASSED THE TESTS OF ERROR-EXITS") == routines, report
    assert len(re.findall("PASSED THE.* COMPUTATIONAL", report)) == routines * (1 if fortran else 2)
    forced.check_all_served(done, least=500)


def check_both_ways(forced, launch, *symbols):
    """Through matmill, and then through the program's own BLAS. Returns the first log."""
    done = launch()
    forced.check_all_served(done)
    for symbol in symbols:
        assert f"matmill: {symbol}: the program's BLAS is" in done.stderr
    served = launch(MATMILL_BLAS="auto").served
    assert served["program"] > 0 and served["cpu"] == served["gpu"] == 0
    return done.stderr


def check_wheel(forced, package, *symbols):
    wheels = PROGRAMS / "wheels"
    if not (wheels / package).exists():
        pytest.skip(f"{package}'s wheel is not in {wheels}; {LARGE}")
    scenario = f"{package}_products"
    return check_both_ways(
        forced, lambda **env: forced.scenario(scenario, PYTHONPATH=str(wheels), **env), *symbols
    )


def test_numpy_wheel(forced):
    symbols = [f"scipy_cblas_{x}{kind}64_" for x in "sdcz" for kind in ("gemm", "syrk")]
    log = check_wheel(forced, "numpy", *symbols)
    # LAPACK's calls can be reached only if the loader binds them, which in 2.5.2 it does not.
    [blas] = PROGRAMS.glob("wheels/numpy.libs/libscipy_openblas*")
    bound = subprocess.check_output(["readelf", "--relocs", "--wide", blas], text=True).split()
    assert ("matmill: scipy_dgemm_64_: the program's BLAS is" in log) == (
        "scipy_dgemm_64_" in bound
    )


def test_scipy_wheel(forced):
    check_wheel(forced, "scipy", "scipy_zgemm_", "scipy_zherk_")


def program(directory, name):
    found = shutil.which(name, path=f"{PROGRAMS / directory}/bin:{os.environ['PATH']}")
    return Path(found or pytest.skip(f"{name} is not installed; {LARGE}"))


@pytest.mark.skipif(
    bool(os.environ.get("MATMILL_TEST_PRELOAD")), reason="R does not start with ASan preloaded"
)
def test_rscript(forced):
    script = """
        a <- matrix(1:1200 %% 7, 30); b <- matrix(1:2000 %% 5, 40); z <- a * (1 + 2i) - 1
        plain <- function(x, y) apply(y, 2, function(column) colSums(t(x) * column))
        stopifnot(a %*% b == plain(a, b), crossprod(a) == plain(t(a), a),
                  tcrossprod(b) == plain(b, t(b)), z %*% t(z) == plain(z, t(z)))
    """
    Path("check.R").write_text(script)
    rscript = program("r", "Rscript")
    check_both_ways(forced, lambda **env: forced(rscript, "check.R", **env), "dgemm_", "dsyrk_")


def test_octave(forced):
    script = """
        a = reshape(mod(1:1200, 7), 30, 40); b = reshape(mod(1:2000, 5), 40, 50);
        z = a * (1 + 2i) - 1;
        plain = @(x, y) reshape(sum(x .* reshape(y, [1, size(y)]), 2), rows(x), columns(y));
        assert(a * b, plain(a, b)); assert(single(a) * single(b), single(plain(a, b)));
        assert(a' * a, plain(a', a)); assert(z * z', plain(z, z')); assert(z * z.', plain(z, z.'));
    """
    octave = program("octave", "octave-cli")
    # conda-forge's build expects its environment to have been activated.
    home = {"OCTAVE_HOME": str(octave.parents[1])} if PROGRAMS in octave.parents else {}
    check_both_ways(
        forced,
        lambda **env: forced(octave, "--norc", "--eval", script, **home, **env),
        *("dgemm_", "sgemm_", "dsyrk_", "zherk_", "zsyrk_"),
    )
