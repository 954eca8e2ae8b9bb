"""Messages and progress, which go to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

_SECONDS_BETWEEN_LINES = 5


def tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(description: str) -> Iterator[Callable[[float | None], None]]:
    """Yields a function that takes the share done. A terminal gets a bar, and a log gets lines."""
    if not sys.stderr.isatty():
        tell(f"{description}…")
        last = monotonic()

        def log(share: float | None) -> None:
            nonlocal last
            if share is not None and monotonic() - last > _SECONDS_BETWEEN_LINES:
                tell(f"{description}: {share:.0%}")
                last = monotonic()

        yield log
        return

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
