"""Saving a file, or a set of files, so that a kill or a full disk never leaves half of it.

A file is written under a hidden name beside its place, and one rename puts it there. No system
call renames several files at once, so a set is first written whole, and a note with the new
files' hashes, `UNFINISHED-SAVE.json`, stands in the folder while the renames go on.

One JSON file of a set is its *listing*, with the SHA-256 of the others. A later save replaces or
removes only files that still have the hash that the listing, or that note, gives them.
"""

import errno
import hashlib
import os
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import BinaryIO

import msgspec

from ruletree._base.errors import RuletreeError

FilePath = str | os.PathLike[str]
Files = Mapping[str, str | bytes]
"""The content of each file, by its name."""
Inputs = Iterable[FilePath | None]
"""The files that a command reads. "-" is standard input, and None is one that was not given."""

_HIDDEN = ".ruletree"
_NOTE = "UNFINISHED-SAVE.json"
_UNFINISHED = "has not finished, so its files may come from two runs. Run that save again."
_OWNER_ONLY = 0o600
_ACCESS_LIST = "system.posix_acl_access"


def sha256(content: str | bytes) -> str:
    """Return the SHA-256 of bytes, or of a text as UTF-8, in hexadecimal."""
    return hashlib.sha256(_as_bytes(content)).hexdigest()


def write_file(location: FilePath, content: str | bytes) -> None:
    """Replace a file in one step. Text is written as UTF-8."""
    with open_atomically(location) as file:
        file.write(_as_bytes(content))


@contextmanager
def open_atomically(location: FilePath) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `location` only if the block ends without an error."""
    given = Path(location)
    if given.exists() and not given.is_file():  # A pipe or a device is written to, not replaced.
        with given.open("wb") as file:
            yield file
        return
    temporary = _hidden_beside(given, ".partial")
    with _errors_naming(given), _locked(_hidden_beside(given, ".lock")):
        try:
            with _open_replacement(temporary, given) as file:
                yield file
            temporary.replace(given.resolve())
        finally:
            temporary.unlink(missing_ok=True)


def write_folder(
    folder: FilePath, files: Mapping[str, str | bytes | None], *, listing: str, inputs: Inputs = ()
) -> list[str]:
    """Write files as one set. Return the names of the earlier save's files that were removed.

    `listing` names a JSON object among them, which gets the hashes of the others as its `files`.
    A file whose content is None stays as it is, and stays listed.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with _errors_naming(folder), _locked(folder / f"{_HIDDEN}.lock"):
        kept = [name for name, content in files.items() if content is None]
        written = {name: content for name, content in files.items() if content is not None}
        earlier = EarlierSave(folder / listing)
        if (notice := unfinished_save(folder)) and not earlier.is_unfinished:
            raise RuletreeError(f"{notice} Or remove {_NOTE}.")  # Another kind of save left it.
        outdated = earlier.check_replaceable(written, inputs, kept)
        hashes = {name: sha256(content) for name, content in written.items() if name != listing}
        hashes |= {name: earlier.hashes[name] for name in kept if name in earlier.hashes}
        written[listing] = _with_hashes(written.pop(listing), hashes)  # It is renamed last.
        hashes[listing] = sha256(written[listing])
        note = msgspec.json.encode({"note": f"A save here {_UNFINISHED}", "files": hashes})
        _replace_together(folder, {_NOTE: note, **written}, outdated)
    return outdated


def unfinished_save(folder: FilePath) -> str | None:
    """Return a warning for readers, if a save into the folder was stopped or is still going on."""
    if (Path(folder) / _NOTE).exists():
        return f"A save into {Path(folder).absolute()} {_UNFINISHED}"
    return None


def check_not_inputs(outputs: Iterable[FilePath | None], inputs: Inputs) -> None:
    """Refuse to replace a file that is being read, under any of its names or links."""
    existing = [Path(path) for path in outputs if path is not None and Path(path).is_file()]
    for source, output in product(filter(None, inputs), existing):
        with suppress(OSError):  # An input that cannot be read gets its own error.
            status = os.fstat(0) if source == "-" else Path(source).stat()
            if os.path.samestat(status, output.stat()):
                raise RuletreeError(
                    f"The output would replace {output}, which is an input. Choose another --out."
                )


class _Listing(msgspec.Struct):
    files: dict[str, str]


class EarlierSave:
    """The files that earlier saves left in a folder, as its `listing` (a JSON of hashes) has them.

    Attributes:
        hashes: The hash of each file when it was saved, by its name.
        untouched: The names of the files that are still as they were saved.
        is_unfinished: Whether the last such save was stopped among its renames.
    """

    def __init__(self, listing: Path) -> None:
        self.listing = listing
        listed = listed_files(listing)
        self.hashes = dict(listed or {})
        self.untouched = set() if listed is None else {listing.name}
        noted = listed_files(listing.with_name(_NOTE)) or {}
        self.is_unfinished = listing.name in noted
        unfinished = noted if self.is_unfinished else {}
        # The names come from the folder, so a listing cannot reach outside it.
        for path in listing.parent.glob("*"):
            saved = {self.hashes.get(path.name), unfinished.get(path.name)} - {None}
            if saved and path.is_file() and (found := sha256(path.read_bytes())) in saved:
                self.hashes[path.name] = found
                self.untouched.add(path.name)

    def check_replaceable(
        self, names: Collection[str], inputs: Inputs, kept: Collection[str] = ()
    ) -> list[str]:
        """Raise an error if writing `names` would replace an input, or an edited or unlisted file.

        Returns the earlier save's unedited files that are in neither `names` nor `kept`, to remove.
        """
        folder = self.listing.parent
        nearest = next(path for path in self.listing.absolute().parents if path.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise RuletreeError(f"{nearest} is no folder that can be written to.")
        outdated = sorted(self.untouched - {*names, *kept})
        check_not_inputs((folder / name for name in (*names, *outdated)), inputs)
        obstacles = [
            f"{name} has been edited" if name in self.hashes else f"{name} is not listed"
            for name in names
            if name not in self.untouched and (folder / name).exists()
        ]
        if obstacles:
            raise RuletreeError(
                f"Only unchanged files that the folder's {self.listing.name} lists are replaced, "
                f"and in {folder} {', '.join(obstacles)}. Move or delete that, or choose another "
                "folder."
            )
        return outdated


def listed_files(listing: Path) -> dict[str, str] | None:
    """Return the hash of each file in a listing, or None if the path holds no listing."""
    try:
        return msgspec.json.decode(listing.read_bytes(), type=_Listing).files
    except (OSError, msgspec.DecodeError, UnicodeDecodeError):
        return None


def _as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _with_hashes(listing: str | bytes, hashes: Mapping[str, str]) -> bytes:
    members = msgspec.json.decode(listing, type=dict[str, msgspec.Raw])
    return msgspec.json.format(msgspec.json.encode({**members, "files": hashes}), indent=1) + b"\n"


def _replace_together(folder: Path, files: Files, outdated: Collection[str]) -> None:
    """Stage all files, then rename them into a locked folder and delete the `outdated` ones.

    `files` starts with the unfinished-save note and ends with the listing. The old listing stays
    until last, so one of the two always has each file's hash.
    """
    *first, listing = files
    staged = {name: _hidden_beside(folder / name, ".staged") for name in files}

    def rename(*names: str) -> None:
        for name in names:
            with _errors_naming(folder / name):
                if staged[name].exists():
                    staged[name].replace((folder / name).resolve())

    def finish() -> None:
        rename(*first)
        for name in outdated:
            (folder / name).unlink(missing_ok=True)
        rename(listing)
        (folder / _NOTE).unlink(missing_ok=True)

    try:
        for name, content in files.items():
            path = folder / name
            with _errors_naming(path), _open_replacement(staged[name], path) as file:
                file.write(_as_bytes(content))
        try:
            finish()
        except KeyboardInterrupt:  # Each step may be repeated, and all of them take a moment.
            finish()
            raise
    finally:
        for leftover in [*staged.values(), *folder.glob(f"{_HIDDEN}-*.staged")]:
            leftover.unlink(missing_ok=True)


def _hidden_beside(path: Path, suffix: str) -> Path:
    """Return a hidden path beside `path`, the same in each run, so that leftovers are found."""
    path = path.resolve()
    return path.with_name(f"{_HIDDEN}-{sha256(os.fsencode(path.name))[:16]}{suffix}")


@contextmanager
def _errors_naming(path: Path) -> Iterator[None]:
    """Make an error about a hidden file, or about a full disk, name the user's own file."""
    try:
        yield
    except OSError as error:
        name = str(error.filename or "")
        is_in_the_way = name.endswith(".lock") and os.path.lexists(name)  # Another user's lock.
        is_full = not name and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if is_full or (Path(name).name.startswith(_HIDDEN) and not is_in_the_way):
            error.filename = os.fspath(path)
        raise


@contextmanager
def _locked(lock_file: Path) -> Iterator[None]:
    """Hold a file lock for the block, waiting for any other holder. A killed process frees it."""
    from filelock import FileLock  # It takes a while to import, and reading does not need it.

    if not lock_file.parent.is_dir():  # filelock would create the folder.
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(lock_file))
    lock = FileLock(lock_file, mode=_OWNER_ONLY)
    try:
        lock.acquire()
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.ENOTSUP):  # Some file systems have no locks.
            raise
    try:
        yield
    finally:
        # Removed while it is held: a waiter that then locks the removed file starts again.
        # Windows refuses, and there filelock removes the file.
        with suppress(OSError):
            lock_file.unlink()
        lock.release()


@contextmanager
def _open_replacement(temporary: Path, original: Path) -> Iterator[BinaryIO]:
    """Open `temporary` for writing with no wider permissions than `original`. Sync it on exit."""
    is_replacing = original.exists()
    mode = original.stat().st_mode & _OWNER_ONLY if is_replacing else 0o666
    temporary.unlink(missing_ok=True)
    with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        if is_replacing:
            _copy_access(original, temporary)
        yield file
        file.flush()
        os.fsync(file.fileno())


def _copy_access(original: Path, temporary: Path) -> None:
    """Give the owner, the group, the access list and the mode of one file to another."""
    wanted = original.stat()
    mode = stat.S_IMODE(wanted.st_mode)
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(temporary, -1, wanted.st_gid)  # This takes a member of the group,
            os.chown(temporary, wanted.st_uid, -1)  # and this takes root.
    if temporary.stat().st_gid != wanted.st_gid:  # Another group must not gain this one's rights.
        mode &= ~stat.S_IRWXG
    elif hasattr(os, "setxattr"):
        with suppress(OSError):  # It may have inherited a list from its folder.
            os.removexattr(temporary, _ACCESS_LIST)
        with suppress(OSError):  # Most files have none.
            os.setxattr(temporary, _ACCESS_LIST, os.getxattr(original, _ACCESS_LIST))
    temporary.chmod(mode)
