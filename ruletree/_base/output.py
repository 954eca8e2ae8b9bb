"""Writing a file, or a set of files, so that a kill or a full disk never leaves half of it.

One rename replaces a file. No system call replaces some of a folder's files at once, so
`write_folder` works in three steps, under a lock:

1. It writes each file under a hidden name. A failure here leaves the old set.
2. It puts a journal in the folder, which lists what is to be renamed and removed.
3. It does that, and removes the journal.

While a journal is there, `unfinished_save` tells readers, and the next save does step 3 first.
"""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Annotated, BinaryIO

import msgspec

from ruletree._base.digests import digests, listed_files, sha256, untouched_files, with_files
from ruletree._base.errors import RuletreeError
from ruletree._base.staging import (
    beside,
    errors_named,
    is_special,
    locked,
    open_replacement,
    sync_names,
)

FilePath = str | os.PathLike[str]

JOURNAL = "UNFINISHED-SAVE.json"
_FOLDER_LOCK = ".ruletree.lock"
_STAGED = ".staged"
_UNFINISHED = "has not finished, so its files may come from two runs. Run that save again."

_FileName = Annotated[str, msgspec.Meta(pattern=r"^[^/\\\x00]+$")]


class _Journal(msgspec.Struct):
    note: str
    """For a person who finds the file."""
    replace: list[_FileName]
    remove: dict[_FileName, str]
    """With each file's SHA-256, so that one that has been edited since then stays."""


@contextmanager
def open_atomically(location: FilePath) -> Iterator[BinaryIO]:
    """A file that takes the place of `location` only if the block ends without an error."""
    given = Path(location)
    if is_special(given):
        with given.open("wb") as file:
            yield file
        return
    if unfinished_save(given.parent):  # Finished later, that save could replace this file.
        with locked(given.parent / _FOLDER_LOCK, given):
            _recover(given.parent)
    path = given.resolve()
    partial = beside(path, ".partial")
    with locked(beside(path, ".lock"), given), errors_named(given, partial):
        try:
            with open_replacement(partial, path) as file:
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_file(location: FilePath, content: str | bytes) -> None:
    """Replace a file in one step. Text is written as UTF-8."""
    with open_atomically(location) as file:
        file.write(_as_bytes(content))


def check_not_inputs(outputs: Iterable[FilePath | None], inputs: Iterable[FilePath | None]) -> None:
    """Refuse to replace a file that is being read, by any of its names. "-" is standard input."""
    existing = [Path(path) for path in outputs if path is not None and Path(path).is_file()]
    for source, output in product(inputs, existing):
        with suppress(OSError):  # An input that cannot be read gets its own error.
            if source is not None and os.path.samestat(_stat(source), output.stat()):
                raise RuletreeError(
                    f"The output would replace {output}, which is an input. Choose another --out."
                )


def check_replaceable(
    folder: FilePath,
    names: Collection[str],
    listing: str,
    inputs: Iterable[FilePath | None] = (),
    kept: Collection[str] = (),
) -> list[str]:
    """Refuse to replace a file unless it is as an earlier run with this `listing` left it.

    Returns the other such files, which these make outdated unless they are `kept`.
    """
    folder = Path(folder)
    listed = listed_files(folder / listing)
    own = [listing, *untouched_files(folder / listing)] if listed is not None else []
    outdated = [name for name in own if name not in names and name not in kept]
    check_not_inputs((folder / name for name in (*names, *outdated)), inputs)
    if in_the_way := [name for name in names if name not in own and (folder / name).is_file()]:
        causes = [
            f"{name} has been edited" if name in (listed or ()) else f"{name} is not listed"
            for name in in_the_way
        ]
        raise RuletreeError(
            f"Only unchanged files that the folder's {listing} lists are replaced, and in {folder} "
            f"{', '.join(causes)}. Move or delete that, or choose another folder."
        )
    return outdated


def write_folder(
    folder: FilePath,
    files: Mapping[str, str | bytes | None],
    *,
    listing: str,
    inputs: Iterable[FilePath | None] = (),
) -> list[str]:
    """Write the files as one set. Nothing is replaced or removed that the user could miss.

    `listing` names a JSON object among them, which gets the hashes of the others as its `files`.
    What the last run listed, and this one does not write, is removed unless it has been edited.
    A file whose content is None stays as it is. Returns the names that were removed.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder / _FOLDER_LOCK, folder):
        _recover(folder)
        kept = [name for name, content in files.items() if content is None]
        written = {name: content for name, content in files.items() if content is not None}
        outdated = check_replaceable(folder, written, listing, inputs, kept)
        earlier = listed_files(folder / listing) or {}
        hashes = digests({name: own for name, own in written.items() if name != listing})
        hashes |= {name: earlier[name] for name in kept if name in earlier}
        written[listing] = with_files(written[listing], hashes)
        journal = _Journal(
            note=f"A save into this folder {_UNFINISHED}",
            replace=list(written),
            remove={name: _sha256(folder / name) for name in outdated},
        )
        try:
            for name, content in written.items():
                _stage(folder / name, _as_bytes(content))
            _stage(folder / JOURNAL, msgspec.json.encode(journal))
            sync_names(folder)
            _put_in_place(folder / JOURNAL)
            _carry_out(journal, folder)
        except BaseException:
            _recover(folder)  # Back to the old set, or with a journal on to the new one.
            for name in written:  # Those that a link put in another folder.
                _staged(folder / name).unlink(missing_ok=True)
            raise
    return outdated


def unfinished_save(folder: FilePath) -> str | None:
    """What a reader must be told, if a save into the folder was stopped or is still going on."""
    if (Path(folder) / JOURNAL).exists():
        return f"A save into {Path(folder).absolute()} {_UNFINISHED}"
    return None


def _stat(source: FilePath) -> os.stat_result:
    return os.fstat(0) if source == "-" else Path(source).stat()


def _as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _sha256(path: Path) -> str:
    return sha256(path.read_bytes())


def _staged(path: Path) -> Path:
    return beside(path.resolve(), _STAGED)


def _stage(path: Path, content: bytes) -> None:
    with errors_named(path, _staged(path)):
        if is_special(path):
            path.write_bytes(content)
            return
        with open_replacement(_staged(path), path) as file:
            file.write(content)


def _put_in_place(path: Path) -> None:
    if _staged(path).exists():
        with errors_named(path, _staged(path)):
            _staged(path).replace(path.resolve())


def _carry_out(journal: _Journal, folder: Path) -> None:
    """Step 3. It can be stopped anywhere, and done again."""
    sync_names(folder)
    for name in journal.replace:
        _put_in_place(folder / name)
    for name, digest in journal.remove.items():
        if (folder / name).is_file() and _sha256(folder / name) == digest:
            (folder / name).unlink()
    sync_names(folder)
    (folder / JOURNAL).unlink()


def _recover(folder: Path) -> None:
    """Finish a save that got as far as its journal, and remove what any other left."""
    if unfinished_save(folder):
        try:
            journal = msgspec.json.decode((folder / JOURNAL).read_bytes(), type=_Journal)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise RuletreeError(f"{folder / JOURNAL} is damaged. Remove it.") from None
        _carry_out(journal, folder)
    for leftover in folder.glob(f".ruletree-*{_STAGED}"):
        leftover.unlink()
