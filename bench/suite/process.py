"""Runs other programs, and measures them."""

import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

Command = Sequence[str | Path]


class SuiteError(Exception):
    """A failure whose message is all that the user needs."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    rss_bytes: int


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def call(command: Command, folder: Path | None = None, output: Path | None = None) -> str:
    """Returns the program's standard output, unless that goes to the file `output`."""
    try:
        with output.open("w+b") if output else tempfile.TemporaryFile() as sink:
            done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=sink, stderr=subprocess.PIPE)
            sink.seek(0)
            text = "" if output else sink.read().decode(errors="replace")
    except OSError as error:
        raise SuiteError(f"{command[0]} cannot be run: {error.strerror}.") from error
    if done.returncode != 0:
        line = shlex.join(map(str, command))
        said = text[-2000:] + done.stderr.decode(errors="replace")[-2000:]
        raise SuiteError(f"{line[:400]} ended with status {done.returncode}:\n{said}")
    return text


def measure(command: Command, output: Path) -> Cost:
    """Wall time and peak resident memory of the whole process."""
    # A process's peak starts at that of the one it was forked from. GNU time is small, and Python is not.
    launcher = shutil.which("time")
    if launcher is None:
        raise SuiteError("GNU time is not on PATH. On Debian, install the package time.")
    output.unlink(missing_ok=True)
    with tempfile.NamedTemporaryFile("r") as usage:
        start = time.perf_counter()
        call([launcher, "--format=%M", f"--output={usage.name}", *command], output=output)
        seconds = time.perf_counter() - start
        return Cost(seconds, int(usage.read()) * 1024)
