"""ktrace.why: both forms of the command."""

import os
import tempfile
from typing import Any, Optional, Sequence, Union

from . import capture, trace
from ._native import PathLike

_LAUNCHES_PER_SHAPE = 3  # as in cli/why.c


def why(target: Union[PathLike, Sequence[PathLike]] = "out", output: Optional[PathLike] = None, *,
        all: bool = False, kernel: Optional[str] = None, **options: Any) -> trace.Verdict:
    """Says why kernels are slow: those of the trace at a path, or of a command's list of words.

    A path takes the keywords of `open`, and a command those of `profile`. The command's capture is
    kept only if it has an `output`. Both samplers are on unless `stalls` or `counters` is given.
    """
    if isinstance(target, (str, os.PathLike)):
        if output is not None:
            raise TypeError("output= needs a command, which is a list of words, as in ['./app']")
        return trace.open(target, kernel=kernel, **options).why(all=all)
    if not isinstance(target, (list, tuple)):
        raise TypeError(f"why takes a trace's path or a list of words, not {type(target).__name__}")

    if "auto" not in options and options.get("instrument") != "sass":
        options["auto"] = "all"
    if not {"stalls", "counters", "no_timeline"} & options.keys():
        options.update(stalls=True, counters=True)
    options = {"per_shape": _LAUNCHES_PER_SHAPE, "timeline": not options.get("no_timeline"),
               "no_sources": output is None, **options}
    with tempfile.TemporaryDirectory(prefix="ktrace-why-") as scratch:
        # To a capture, a percent sign begins a field. An open trace outlasts its files.
        directory = scratch.replace("%", "%%") if output is None else output
        captured = capture.profile(target, directory, kernel=kernel, **options)
        return captured.why(all=all, kernel=kernel)
