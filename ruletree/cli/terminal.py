"""Messages and progress, which go to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from threading import Timer
from time import monotonic
from typing import Any

_SECONDS_BETWEEN_LINES = 5
_SECONDS_BEFORE_BAR = 0.5

ReportProgress = Callable[[float | None], None]
"""A function to call with the share of the work that is done, or None if that is not known."""


def tell(message: str) -> None:
    """Print to standard error, so that standard output holds only results."""
    print(message, file=sys.stderr, flush=True)


def progress(description: str, *, logs: bool = True) -> AbstractContextManager[ReportProgress]:
    """Show a `with` block's progress. A terminal gets a bar, and with `logs` a log gets lines."""
    if sys.stderr.isatty():
        return _progress_bar(description)
    return _progress_lines(description) if logs else nullcontext(lambda share: None)


@contextmanager
def _progress_lines(description: str) -> Iterator[ReportProgress]:
    tell(f"{description}…")
    last_printed = monotonic()

    def report(share: float | None) -> None:
        nonlocal last_printed
        if share is not None and monotonic() - last_printed > _SECONDS_BETWEEN_LINES:
            tell(f"{description}: {share:.0%}")
            last_printed = monotonic()

    yield report


@contextmanager
def _progress_bar(description: str) -> Iterator[ReportProgress]:
    shown: list[Any] = []

    def show() -> None:
        from rich.console import Console
        from rich.progress import (
            BarColumn,
            Progress,
            TaskProgressColumn,
            TextColumn,
            TimeElapsedColumn,
        )

        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
        )
        bar = Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        )
        bar.add_task(description, total=None)
        bar.start()
        shown.append(bar)

    def report(share: float | None) -> None:
        for bar in shown:
            bar.update(bar.task_ids[0], total=None if share is None else 1, completed=share)

    timer = Timer(_SECONDS_BEFORE_BAR, show)
    timer.start()
    try:
        yield report
    finally:
        timer.cancel()
        timer.join()
        for bar in shown:
            bar.stop()
