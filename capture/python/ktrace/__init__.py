"""Marks and ranges inside Triton kernels, and captures from scripts. See docs/auto.md."""

from typing import Any

from .capture import Capture, CaptureError, is_capturing, profile, run

__all__ = ["Capture", "CaptureError", "is_capturing", "profile", "run"]

_ANNOTATIONS = ("mark", "range_pop", "range_push", "role", "scope")


def __getattr__(name: str) -> Any:
    """Only the annotations need Triton, so it is imported when one is first used."""
    if name not in _ANNOTATIONS:
        raise AttributeError(f"module 'ktrace' has no attribute {name!r}")
    from . import markers

    return getattr(markers, name)
