"""The progress bar, on a real terminal."""

import os
import pty
import re
import signal
import subprocess
import time
from pathlib import Path

ENDLESS = f"multiply random:64x{10**13} random:{10**13}x64 --device cpu --host-memory 6MB -o c.npy"


def on_a_terminal(matmill, job, act):
    """Gives all that the job printed, having ended it after act(process, terminal)."""
    ours, theirs = pty.openpty()
    with (
        open(ours, "rb", buffering=0) as terminal,
        subprocess.Popen(matmill.command(job), stderr=theirs) as process,
    ):
        os.close(theirs)
        try:
            shown = act(process, terminal)
            process.terminate()
            while not shown.endswith(b"\n"):
                shown += terminal.read(4096)
            assert process.wait(timeout=120) == 130
        finally:
            process.kill()
    return shown.decode()


def test_the_bar_gives_rate_and_time_left_and_makes_way_for_a_message(matmill):
    def wait_for_an_estimate(_, terminal):
        shown = b""
        while b"left" not in shown:
            shown += terminal.read(4096)
        return shown

    shown = on_a_terminal(matmill, ENDLESS, wait_for_an_estimate)
    assert re.search(r"\[\.+\] 0%, \S+ TFLOP/s, .+ left", shown)
    assert shown.endswith("\r\033[Kmatmill: interrupted\r\n")


def test_quiet_shows_no_bar(matmill):
    def outlast_the_pause(process, _):
        while not Path("c.npy.partial").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.3)
        process.send_signal(signal.SIGCONT)
        return b""

    shown = on_a_terminal(matmill, f"{ENDLESS} --quiet", outlast_the_pause)
    assert shown == "matmill: interrupted\r\n"
