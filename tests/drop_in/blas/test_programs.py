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


def netlib_file(name, package="blas"):
    for root in (PROGRAMS / "netlib", Path("/")):
        for path in root.glob(f"usr/lib/*/{package}/{name}"):
            return path
    pytest.skip(f"the netlib testers, from Debian's lib{package}-test, are not installed")


def library_path(tester):
    folders = [tester.parents[1] / name for name in ("blas", "lapack", "")]
    return ":".join(map(str, [*folders, os.environ.get("LD_LIBRARY_PATH", "/lib")]))


@pytest.mark.parametrize("halved", [False, True], ids=["products", "halved"])
@pytest.mark.parametrize("interface", ["fortran", "cblas"])
@pytest.mark.parametrize("letter", "sdcz")
def test_netlib(forced, letter, interface, halved):
    fortran = interface == "fortran"
    tester = netlib_file(f"xblat3{letter}" if fortran else f"x{letter}cblat3")
    script = netlib_file(f"{letter}blat3.in" if fortran else f"{letter}in3").read_text()
    others = "gemm|rk" if halved else "symm|hemm|trmm|trsm|2k"
    script = re.sub(rf"(?im)^(\w+(?:{others}) +)T", r"\1F", script)
    # A call that is halved takes a job for each of its rows, and the testers' limit is 65.
    thorough = forced.device == "gpu" or os.environ.get("MATMILL_TEST_ALL")
    usual = "0 1 5" if halved else "0 1 65" if thorough else "0 1 17"
    sizes = os.environ.get("MATMILL_NETLIB_SIZES", usual).split()
    script, edits = re.subn(
        r"(?m)^\d+( +NUMBER OF VALUES OF N)\n.*", rf"{len(sizes)}\1\n{' '.join(sizes)}", script
    )
    assert edits == 1

    done = forced(tester, input=script, LD_LIBRARY_PATH=library_path(tester))
    # They exit with 0 whatever they find.
    report = Path(f"{letter}blat3.out").read_text() if fortran else done.stdout
    routines = (3 if letter in "cz" else 2) * (2 if halved else 1)
    assert not re.search(r"FAIL|FATAL|SUSPECT|\*\*\*", report + done.stdout), report
    assert report.count("PASSED THE TESTS OF ERROR-EXITS") == routines, report
    assert len(re.findall("PASSED THE.* COMPUTATIONAL", report)) == routines * (1 if fortran else 2)
    assert done.served[forced.device] >= 500 and (halved or done.served["program"] == 0)


@pytest.mark.parametrize("letter", "sdcz")
def test_netlib_linear_equations(posing, letter):
    """LAPACK's own tests of LU and Cholesky, with singular and indefinite matrices among them."""
    tester = netlib_file(f"xlintst{letter}", "lapack")
    lines = netlib_file(f"{letter}test.in", "lapack").read_text().splitlines()
    sizes = ["4", "0 1 3 13"]
    # Of M, N and NRHS; one block size, with its crossover; the usual threshold and switches.
    script = [lines[0], *sizes, *sizes, "2", "1 9", "1", "3", "0", *lines[10:16]]
    script += [line for line in lines[16:] if line[1:3] in ("GE", "PO")]
    environment = {"MATMILL_BLAS": "5", "LD_LIBRARY_PATH": library_path(tester)}
    done = posing(tester, input="\n".join(script) + "\n", **environment)
    assert done.stdout.count("passed the tests of the error exits") == 4, done.stdout
    assert done.stdout.count("passed the threshold") == 4, done.stdout
    for routine in "getrf", "getrs", "gesv", "potrf", "potrs", "posv":
        assert re.search(rf"matmill: {letter}{routine}_ .*: GPU", done.stderr), routine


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


def test_numpy_wheel_solves(posing):
    wheels = PROGRAMS / "wheels"
    if not (wheels / "numpy").exists():
        pytest.skip(f"NumPy's wheel is not in {wheels}")
    log = posing.scenario("solvers", PYTHONPATH=str(wheels), MATMILL_BLAS="20").stderr
    for routine in "dgesv", "zgetrf", "dpotrf":
        assert re.search(rf"scipy_{routine}_64_ .*: GPU", log), routine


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
