"""The hashes by which a folder's listing knows its files."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import msgspec

Files = Mapping[str, str | bytes]
"""By name, the content of each file."""


def sha256(content: str | bytes) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def digests(files: Files) -> dict[str, str]:
    return {name: sha256(content) for name, content in files.items()}


class _Listing(msgspec.Struct):
    files: dict[str, str]


def with_files(listing: str | bytes, hashes: Mapping[str, str]) -> bytes:
    """A JSON object, with these as its `files`."""
    members = msgspec.json.decode(listing, type=dict[str, msgspec.Raw])
    return msgspec.json.format(msgspec.json.encode({**members, "files": hashes}), indent=1) + b"\n"


def listed_files(listing: Path) -> dict[str, str] | None:
    """The hash of each file that an earlier run wrote. None if there is no such listing."""
    try:
        return msgspec.json.decode(listing.read_bytes(), type=_Listing).files
    except (OSError, msgspec.DecodeError, UnicodeDecodeError):
        return None


def untouched_files(listing: Path) -> list[str]:
    """The files beside `listing` that are still as an earlier run wrote them."""
    listed = listed_files(listing)
    if not listed:
        return []
    return [
        path.name
        for path in listing.parent.iterdir()
        if path.name in listed and path.is_file() and sha256(path.read_bytes()) == listed[path.name]
    ]
