"""The `ruletree` program: its list of commands, and how it shows warnings and errors."""

import atexit
import gc
import io
import sys
import warnings

import typer

from ruletree._base.errors import RuletreeError
from ruletree._base.frames import with_deep_stack
from ruletree.cli.alternatives import alternatives
from ruletree.cli.audit import audit
from ruletree.cli.compare import compare
from ruletree.cli.explain import explain
from ruletree.cli.export import export
from ruletree.cli.fit import fit
from ruletree.cli.flags import CommandByTopic, expand_groups
from ruletree.cli.predict import predict
from ruletree.cli.prove import prove
from ruletree.cli.terminal import tell
from ruletree.cli.verify import verify

app = typer.Typer(
    help="Turn tables into rules that people can read, check and defend.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in fit, predict, explain, export, prove, compare, audit, verify, alternatives:
    app.command(cls=CommandByTopic)(expand_groups(command))


@with_deep_stack
def main(arguments: list[str] | None = None) -> None:
    """Run a command. Each warning is printed once, and bad input exits with 2 and one message."""
    # Imports make many lasting objects. Scanning those for cycles, also at exit, takes a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    shown = set()

    def show_once(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            tell(f"warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show_once
        try:
            app(arguments, prog_name="ruletree")
        except RuletreeError as error:
            tell(f"error: {error}")
            sys.exit(2)
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            tell(f"error: {cause}")
            sys.exit(2)
