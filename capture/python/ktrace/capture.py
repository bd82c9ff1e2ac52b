"""Runs the ktrace program."""

import csv
import io
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional, Sequence, TypeVar, Union

_Word = Union[str, "os.PathLike[str]"]
_Result = TypeVar("_Result")


class CaptureError(RuntimeError):
    """ktrace is missing, or it or the traced program failed."""


def is_capturing() -> bool:
    """Whether this process runs under `ktrace capture`."""
    return "KTRACE_AGENT_DIRECTORY" in os.environ


def _program() -> str:
    program = shutil.which(os.environ.get("KTRACE") or "ktrace")
    if not program:
        raise CaptureError("cannot find the ktrace program; put it on PATH, or name it in KTRACE")
    return program


@dataclass(frozen=True)
class Capture:
    """A capture directory, and the status that its program ended with."""

    directory: Path
    returncode: int = 0

    def stats(self) -> list[dict[str, str]]:
        """The rows of `ktrace stats --format tsv`."""
        command = [_program(), "stats", "--format=tsv", os.path.abspath(self.directory)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
        if done.returncode:
            raise CaptureError(done.stderr.strip())
        return list(csv.DictReader(io.StringIO(done.stdout), delimiter="\t",
                                   quoting=csv.QUOTE_NONE))


def profile(command: Sequence[_Word], output: _Word = "out", *, auto: Optional[str] = "waits",
            kernel: Optional[str] = None, options: Sequence[str] = (),
            check: bool = True) -> Capture:
    """Runs a command under `ktrace capture`, which also gets `options`.

    With `auto=None` only annotations are recorded. With `check`, a failure raises CaptureError.
    """
    if isinstance(command, str) or isinstance(options, str):
        raise TypeError("the command and the options are lists of words, as in ['./app', '4096']")
    words = [_program(), "capture", f"--output={os.fspath(output)}", *options]
    if auto:
        words.append(f"--auto={auto}")
    if kernel:
        words.append(f"--kernel={kernel}")
    sys.stdout.flush()
    status = subprocess.run([*words, "--", *command]).returncode
    if status and check:
        raise CaptureError(f"ktrace capture ended with status {status}; its messages are above")
    return Capture(Path(output), status)


def _own_command() -> list[str]:
    if sys.argv[0] in ("", "-") or hasattr(sys, "ps1") or "ipykernel" in sys.modules:
        raise CaptureError("ktrace.run starts the script again, so it needs one; "
                           "save the code in a file, or use ktrace.profile")
    return [sys.executable, *getattr(sys, "orig_argv", [sys.executable, *sys.argv])[1:]]


def run(main: Callable[[], _Result], output: _Word = "out", *, auto: Optional[str] = "waits",
        kernel: Optional[str] = None, options: Sequence[str] = ()) -> _Result:
    """Calls `main` under a capture.

    Outside one, it starts this script again under `ktrace capture`, and exits with that status.
    """
    if is_capturing():
        return main()
    capture = profile(_own_command(), output, auto=auto, kernel=kernel, options=options,
                      check=False)
    sys.exit(capture.returncode)
