"""Converting findings, the frozen dataclasses that checks return, to JSON with stable keys."""

from collections.abc import Mapping
from dataclasses import field, fields, is_dataclass
from math import isfinite
from typing import Any

import msgspec

from ruletree._base.tables import python_scalar

Json = Any
"""Dicts, lists, text, finite numbers, Booleans and None."""

ANY_WORDING = object()
"""A stand-in for a `wording()` field when findings are compared. It matches any text."""


def saved_as(key: str) -> Any:
    """Declare a field whose key in the JSON is not its name."""
    return field(metadata={"key": key})


def not_saved() -> Any:
    """Declare a field that only the page needs, and that the JSON leaves out."""
    return field(metadata={"key": None})


def saved_if_present() -> Any:
    """Declare a field whose key is left out where it is None."""
    return field(default=None, metadata={"is_optional": True})


def wording() -> Any:
    """Declare a field of text that a later release may reword, so `verify` does not compare it."""
    return field(metadata={"is_wording": True})


def as_json(finding: object, *, keeps_wording: bool = True) -> Json:
    """Convert dataclasses, however nested, to plain data. NaN and infinity become None."""
    if is_dataclass(finding):
        result = {}
        for member in fields(finding):
            key = member.metadata.get("key", member.name)
            value = getattr(finding, member.name)
            if key is None or (value is None and member.metadata.get("is_optional")):
                continue
            if member.metadata.get("is_wording") and not keeps_wording:
                result[key] = ANY_WORDING
            else:
                result[key] = as_json(value, keeps_wording=keeps_wording)
        return result
    if isinstance(finding, Mapping):
        return {key: as_json(item, keeps_wording=keeps_wording) for key, item in finding.items()}
    if isinstance(finding, list | tuple):
        return [as_json(item, keeps_wording=keeps_wording) for item in finding]
    value = python_scalar(finding)
    return None if isinstance(value, float) and not isfinite(value) else value


def json_bytes(data: Json) -> bytes:
    """Encode plain data as the bytes of an indented JSON file."""
    return msgspec.json.format(msgspec.json.encode(data), indent=1) + b"\n"
