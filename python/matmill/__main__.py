"""The `matmill` command, which is a program inside this package."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from matmill._sources import serve


def main() -> NoReturn:
    serve.start_if_needed(sys.argv[1:])
    # Python ignores these signals, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin" / "matmill", ["matmill", *sys.argv[1:]])


if __name__ == "__main__":
    main()
