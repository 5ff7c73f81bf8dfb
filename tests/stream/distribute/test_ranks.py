"""Real ranks on this machine, against one process."""

import contextlib
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

ELSEWHERE = "if [ $RANK != 0 ]; then cd elsewhere; fi"


def same_bytes(first, second):
    return Path(first).read_bytes() == Path(second).read_bytes()


def names():
    return {path.name for path in Path().iterdir()}


@pytest.mark.parametrize("count", [1, 2, 4, 6])
def test_any_number_gives_the_bytes_of_one_process(matmill, ranks, operands, device, budget, count):
    job = f"multiply a.npy b.npy --add normal:500x410 --device {device} {budget}"
    [one] = matmill.json(f"{job} -o one.npy")
    [many] = ranks(count).json(f"{job} -o many.npy")
    assert many["blocks"] == one["blocks"] > 2 * count
    assert (f"{count} ranks" in many["device"]) == (count > 1)
    assert many["uploaded_bytes"] >= one["uploaded_bytes"]
    assert same_bytes("many.npy", "one.npy")
    assert names() == {"a.npy", "b.npy", "one.npy", "many.npy"}


@pytest.mark.parametrize("output", ["c.h5", "c.mtx"])
def test_other_formats(matmill, ranks, operands, output):
    job = "multiply a.npy b.npy --device cpu --host-memory 160kB -o"
    matmill(f"{job} one-{output}")
    ranks(3)(f"{job} {output}")
    assert same_bytes(output, f"one-{output}")


def test_a_gram_matrix_has_its_mirror_images_and_every_warning(matmill, ranks, operands):
    a, _ = operands
    job = "gram a.npy --device cpu --host-memory 400kB"
    assert ranks(3)(job).stdout == matmill(job).stdout
    a[[1, 499]] = 0
    np.save("a.npy", a)
    job += " --normalize cosine -o"
    matmill(f"{job} one.npy")
    assert ranks(3)(f"{job} many.npy").stderr.count("rows 1, 499 of a.npy are zero") == 1
    assert same_bytes("many.npy", "one.npy")


@pytest.mark.parametrize("selection", ["--top-k 5", "--threshold 9"])
def test_a_selection_reaches_rank_0(matmill, ranks, operands, selection):
    job = f"multiply a.npy b.npy --device cpu --host-memory 500kB {selection}"
    matmill(f"{job} -o one.npz")
    ranks(3)(f"{job} -o many.npz")
    assert same_bytes("many.npz", "one.npz")
    assert ranks(2)(job).stdout == matmill(job).stdout


@pytest.mark.parametrize("flags", ["", "--normalize correlation --standardize-features"])
def test_gram_matrices(matmill, ranks, operands, device, flags):
    memory = "--host-memory" if device == "cpu" else "--gpu-memory"
    job = f"gram a.npy {flags} --device {device} {memory} 300kB"
    [one] = matmill.json(f"{job} -o one.npy")
    [many] = ranks(4).json(f"{job} -o many.npy")
    assert many["blocks"] == one["blocks"] > 4
    assert same_bytes("many.npy", "one.npy")
    assert ranks(3)(job).stdout == matmill(job).stdout


def test_a_warning_covers_the_rows_of_every_rank(matmill, ranks, operands):
    a, _ = operands
    a[[3, 250, 499]] = 0
    np.save("a.npy", a)
    job = (
        "multiply a.npy b.npy --normalize cosine --device cpu --host-memory 300kB --quiet -o c.npy"
    )
    warning = matmill(job).stderr
    assert "499" in warning
    assert ranks(4)(job).stderr == warning


def test_rank_0_alone_prints(matmill, ranks, device, budget):
    job = f"multiply normal:500x300 normal:300x410 --device {device} {budget}"
    one, many = matmill(job), ranks(4)(job)
    assert many.stdout == one.stdout
    assert many.stderr.count("result ") == 1
    small = "multiply normal:3x300 normal:300x4 --device cpu"
    assert ranks(2)(small).stdout == matmill(small).stdout


def test_each_rank_chooses_its_device_and_its_budget(matmill, ranks, device):
    if device == "cpu" and not matmill.json("info")[0]["unusable"]:
        pytest.skip("the ranks would choose a GPU")
    [report] = ranks(2).json("multiply normal:3000x500 normal:500x2000 --verify")
    assert f"2 ranks, the first on {'cpu' if device == 'cpu' else 'gpu 0'}" in report["device"]
    assert report["verified"]


def test_a_dry_run_counts_every_device(matmill, ranks):
    job = "multiply normal:90000x9000 normal:9000x90000 --dry-run --host-memory"
    [one] = matmill.json(f"{job} 100MB --device cpu")
    [many] = ranks(2).json(f"{job} 100MB --device cpu")
    assert many["blocks"] == one["blocks"]
    assert many["expected_seconds"] == pytest.approx(one["expected_seconds"] / 2, rel=0.05)


def test_a_machines_ranks_divide_a_list(ranks, operands):
    a, b = operands
    job = "multiply a.npy b.npy --device cpu,cpu,cpu --host-memory 300kB -o c.npy"
    assert ranks(2).json(job)[0]["device"] == "2 ranks, the first on cpu,cpu"
    np.testing.assert_allclose(np.load("c.npy"), a.astype(float) @ b, atol=1e-3)


def test_an_output_that_only_rank_0_reaches(matmill, ranks):
    job = "multiply normal:500x300 normal:300x410 --device cpu --host-memory 160kB -o"
    matmill(f"{job} one.npy")
    Path("elsewhere").mkdir()
    stale = Path("elsewhere/c.npy.partial")
    stale.write_bytes(bytes(Path("one.npy").stat().st_size))
    ranks(3, ELSEWHERE)(f"{job} c.npy")
    assert same_bytes("c.npy", "one.npy")
    assert not any(stale.read_bytes())


@pytest.mark.parametrize(
    ("flags", "part"),
    [("--no-such-flag", "--no-such-flag"), ("--host-memory 1kB", "the smallest that works")],
    ids=["usage", "budget"],
)
def test_an_error_of_all_is_said_once(ranks, operands, flags, part):
    ranks(4).refuses(f"multiply a.npy b.npy -o c.npy --device cpu {flags}", part)


def test_a_file_that_one_rank_lacks(ranks, operands):
    Path("elsewhere").mkdir()
    lost = ranks(4, "if [ $RANK = 2 ]; then cd elsewhere; fi")
    lost.refuses("multiply a.npy b.npy -o c.npy --device cpu", "rank 2 on ", "a.npy")


def test_different_jobs_are_refused_unless_they_are_separate(ranks):
    job = "multiply normal:50x30 normal:30x40 --device cpu"
    own = 'set -- "$@" --alpha $RANK -o c$RANK.npy'
    ranks(2, own).refuses(job, "alpha is 0 on one and 1 on the other", "MATMILL_MPI=0")
    ranks(2, f"{own}; export MATMILL_MPI=0")(job)
    assert not np.load("c0.npy").any()
    assert np.load("c1.npy").all()


def test_bad_input_that_a_follower_finds_leaves_nothing(ranks):
    # Rank 1 starts with the second strip of blocks.
    values = np.ones((2000, 64), np.int64)
    values[100, 0] = 2**53 + 1
    np.save("a.npy", values)
    job = "multiply a.npy random:64x64 --device cpu --host-memory 150kB -o c.npy"
    ranks(3).refuses(job, "rank 1 on ", "9007199254740993")


def test_the_benchmark_runs(matmill, device):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it needs two cores")
    script = Path(__file__).parents[3] / "bench/sharing.py"
    options = ["--size", "600", "--rounds", "1", "--matmill", *matmill.command("")]
    kind = "cpu" if device == "cpu" else "gpu"
    table = subprocess.check_output([sys.executable, script, kind, *options], text=True)
    assert table.splitlines()[-1].startswith("two ranks")


def blocks_done():
    counts = "".join(map(Path.read_text, Path().glob("*.journal"))).split("done: ")[1:]
    return int(counts[-1]) if counts and counts[-1].endswith("\n") else 0


def signal_all(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def disturb(launch, job, blocks, act):
    """Lets the ranks run only in short turns, until that many blocks are in the journal.

    Then it calls act(pids), and returns the launcher's status and what the ranks said.
    """
    for stale in Path().glob("pid*"):
        stale.unlink()
    launch.before = "echo $$ > pid$RANK.new; mv pid$RANK.new pid$RANK"
    files = [Path(f"pid{rank}") for rank in range(launch.count)]
    command = launch.command(job)
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as mpirun:
        try:
            while not all(path.exists() for path in [*files, Path(f"{job.split()[-1]}.partial")]):
                assert mpirun.poll() is None
                time.sleep(0.002)
            pids = [int(path.read_text()) for path in files]
            # A rank's sync and the leader's checkpoint each wait for a second.
            slow_until = time.monotonic() + 2.5
            while blocks_done() < blocks:
                assert mpirun.poll() is None, f"it ended too soon: {mpirun.communicate()[1]}"
                turn = 0.002 if time.monotonic() < slow_until else 0.02
                for number, seconds in (signal.SIGCONT, turn), (signal.SIGSTOP, 0.1):
                    signal_all(pids, number)
                    time.sleep(seconds)
            act(pids)
            signal_all(pids, signal.SIGCONT)
            said = mpirun.communicate(timeout=120)[1].decode()
            return mpirun.returncode, [line for line in said.splitlines() if "matmill: " in line]
        finally:
            mpirun.terminate()


@pytest.fixture(scope="module")
def unbroken():
    """The bytes of the long job's result, for each device."""
    return {}


@pytest.fixture
def long_job(matmill, device, budget, unbroken):
    # It has to outlast the seconds by which the journal lags, and a GPU's blocks are quicker.
    matmill(f"convert normal:{4000 if device == 'cpu' else 16000}x700 a.npy")
    job = f"multiply a.npy normal:700x1000 --device {device} {budget} --quiet -o"
    if device not in unbroken:
        matmill(f"{job} unbroken.npy")
        unbroken[device] = Path("unbroken.npy").read_bytes()
    Path("unbroken.npy").write_bytes(unbroken[device])
    return f"{job} c.npy"


def check_continued(command, job, least):
    assert not Path("c.npy").exists()
    [report] = command.json(job)
    assert least <= report["blocks_resumed"] < report["blocks"]
    assert same_bytes("c.npy", "unbroken.npy")
    assert not list(Path().glob("c.npy.*"))


def test_killed_jobs_continue_with_other_numbers(ranks, long_job):
    def kill_a_follower(pids):
        files = Path(f"/proc/{pids[2]}/fd").iterdir()
        assert Path("c.npy.partial").resolve() in [path.resolve() for path in files]
        os.kill(pids[2], signal.SIGKILL)

    # That is past the first blocks of every rank.
    assert disturb(ranks(4), long_job, 50, kill_a_follower)[0] != 0
    first = blocks_done()
    kill_the_leader = lambda pids: os.kill(pids[0], signal.SIGKILL)  # noqa: E731
    assert disturb(ranks(2), long_job, first + 1, kill_the_leader)[0] != 0
    check_continued(ranks(6), long_job, first + 1)


def test_a_killed_selection_continues_too(matmill, ranks):
    job = "gram normal:2500x700 --threshold 60 --device cpu --host-memory 500kB --quiet -o"
    matmill(f"{job} unbroken.npz")
    kill = lambda pids: os.kill(pids[1], signal.SIGKILL)  # noqa: E731
    assert disturb(ranks(3), f"{job} c.npz", 1, kill)[0] != 0
    [report] = ranks(2).json(f"{job} c.npz")
    assert 0 < report["blocks_resumed"] < report["blocks"]
    assert same_bytes("c.npz", "unbroken.npz")


@pytest.mark.parametrize("device", ["cpu"])
def test_a_signal_to_one_interrupts_all_and_one_process_continues(matmill, ranks, long_job):
    outcome = disturb(ranks(3), long_job, 1, lambda pids: os.kill(pids[1], signal.SIGTERM))
    assert outcome == (130, ["matmill: interrupted"])
    check_continued(matmill, long_job, 1)


@pytest.mark.parametrize("device", ["cpu"])
def test_a_failed_write_ends_all_and_keeps_what_is_whole(ranks, long_job):
    def limit_file_size(pids):
        resource.prlimit(pids[1], resource.RLIMIT_FSIZE, (1000, 1000))

    status, [message] = disturb(ranks(3), long_job, 1, limit_file_size)
    assert status == 1
    assert "rank 1 on " in message
    assert "cannot write c.npy.partial" in message
    check_continued(ranks(2), long_job, 1)
