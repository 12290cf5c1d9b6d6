"""What a pool has run."""

import ctypes
import html
from pathlib import Path
from typing import Literal

from . import _native as native
from ._native import InputError, Owned, StrPath, decode, encode

Format = Literal["summary", "html", "json", "csv", "trace"]
_FORMATS: dict[str, Format] = {".txt": "summary", ".html": "html", ".json": "json", ".csv": "csv"}


class Report:
    """A pool's last 10,000 jobs, up to the time of each call. It prints as a summary, and a notebook shows its page."""

    def __init__(self, report: Owned) -> None:
        self._report = report

    def text(self, format: Format = "summary") -> str:
        """As pdlb-run gives it."""
        pointer = ctypes.c_void_p()
        native.report_text(self._report, encode(format), ctypes.byref(pointer))
        try:
            return decode(ctypes.string_at(pointer))
        finally:
            native.free(pointer)

    def save(self, path: StrPath) -> None:
        """In the format of the path's extension: .html, .json, .csv, or .txt for the summary."""
        if (suffix := Path(path).suffix.lower()) not in _FORMATS:
            raise InputError(f"{path}: a report is saved as one of {', '.join(_FORMATS)}")
        Path(path).write_text(self.text(_FORMATS[suffix]), encoding="utf-8", newline="")

    def __repr__(self) -> str:
        return self.text().rstrip("\n")

    def _repr_html_(self) -> str:
        """The summary is also there for viewers that run no scripts."""
        return (
            f"<pre>{html.escape(repr(self))}</pre>"
            '<iframe sandbox="allow-scripts" style="width: 100%; height: 620px; border: 0; resize: vertical" '
            f'srcdoc="{html.escape(self.text("html"))}"></iframe>'
        )
