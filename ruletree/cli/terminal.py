"""Messages and progress, which go to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from time import monotonic

_SECONDS_BETWEEN_LINES = 5


ReportProgress = Callable[[float | None], None]
"""A function to call with the share of the work that is done, or None if that is not known."""


def tell(message: str) -> None:
    """Print to standard error, so that standard output holds only results."""
    print(message, file=sys.stderr, flush=True)


def progress(description: str) -> AbstractContextManager[ReportProgress]:
    """Show the progress of a `with` block. A terminal gets a bar, and a log gets lines."""
    return _progress_bar(description) if sys.stderr.isatty() else _progress_lines(description)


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
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(description, total=None)
        yield lambda share: bar.update(task, total=None if share is None else 1, completed=share)
