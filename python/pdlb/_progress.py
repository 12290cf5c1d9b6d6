"""A progress bar, for a terminal, a log or a notebook."""

import sys
import time
from typing import Any

_BAR_WIDTH = 24


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def _notebook_display() -> Any:
    """A place in the running cell's output that can be updated, or None outside a notebook."""
    ipython = sys.modules.get("IPython")
    if ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
        return None
    return ipython.display.display({"text/plain": ""}, raw=True, display_id=True)


class ProgressBar:
    """Counts jobs. A log gets a line every 10 seconds, and one at the end."""

    def __init__(self, total: int | None) -> None:
        self._total = total
        self._count = 0
        self._failed = 0
        self._display = _notebook_display()
        self._is_terminal = sys.stderr is not None and sys.stderr.isatty()
        self._start_s = time.monotonic()
        self.period_s = 0.2 if self._display is not None or self._is_terminal else 10.0
        self._shown_s = self._start_s
        if self._display is not None or self._is_terminal:
            self._show()

    def add(self, is_done: bool) -> None:
        self._count += 1
        self._failed += not is_done
        self.refresh()

    def refresh(self) -> None:
        if time.monotonic() >= self._shown_s + self.period_s:
            self._show()

    def close(self) -> None:
        self._show(is_last=True)

    def _text(self, is_last: bool) -> str:
        seconds = max(self._shown_s - self._start_s, 1e-9)
        parts = [f"{self._count}/{self._total} jobs" if self._total else f"{self._count} jobs"]
        if self._failed:
            parts.append(f"{self._failed} not done")
        rate = self._count / seconds
        parts += [_clock(seconds), f"{rate:.0f}/s" if rate >= 10 else f"{rate:.2g}/s"]
        if self._total and 0 < self._count < self._total and not is_last:
            parts.append(f"{_clock((self._total - self._count) / rate)} left")
        return ", ".join(parts)

    def _show(self, is_last: bool = False) -> None:
        self._shown_s = time.monotonic()
        text = self._text(is_last)
        share = min(self._count / self._total, 1) if self._total else None
        if self._display is not None:
            value = f' value="{share:.4f}"' if share is not None else ' value="1"' if is_last else ""
            self._display.update({"text/plain": text, "text/html": f"<progress{value}></progress> {text}"}, raw=True)
        elif self._is_terminal:
            bar = "" if share is None else f"[{'#' * int(share * _BAR_WIDTH):<{_BAR_WIDTH}}] "
            # The cursor returns to the line's start, so that what the caller prints replaces the bar.
            print(f"\x1b[K{bar}{text}", end="\n" if is_last else "\r", file=sys.stderr, flush=True)
        else:
            print(f"pdlb: {text}", file=sys.stderr, flush=True)
