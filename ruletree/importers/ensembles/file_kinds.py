"""Telling other libraries' model files by how they start."""

import re
from os.path import isfile
from pathlib import Path
from typing import Literal

from ruletree._base.errors import RuletreeError
from ruletree._base.output import FilePath

UBJSON_START = b"{L\x00"
_XGBOOST_START = rb'\s*\{\s*"(learner"|version":\s*\[)|' + re.escape(UBJSON_START)
_LIGHTGBM_START = rb"tree\r?\n"
_AS_JSON = 'Save the model again with save_model("model.json").'
# How other files of models start, and what to say of each.
_REFUSED_STARTS = {
    rb"\x80[\x02-\x05]|\x78[\x01\x5e\x9c\xda]": (
        "is a pickle, which is never opened, since it can run any code. Save the model with its "
        "library's save_model, or with ruletree.save(ruletree.import_model(model), path)."
    ),
    rb"binf": f"is in the old binary format of XGBoost. {_AS_JSON}",
    rb'booster\[0\]|\s*\[\s*\{\s*"nodeid"': f"is a dump of XGBoost, which is not whole. {_AS_JSON}",
    rb'\s*\{\s*"name":\s*"tree"': (
        'is a dump of LightGBM. Save the model again with save_model("model.txt").'
    ),
}


def _start_of(path: FilePath) -> bytes:
    with Path(path).open("rb") as file:
        return file.read(256)


def is_foreign_file(path: FilePath) -> bool:
    """Whether it starts as another library's model does, be that one that can be read or not."""
    if not Path(path).is_file():
        return False
    start = _start_of(path)
    patterns = _XGBOOST_START, _LIGHTGBM_START, *_REFUSED_STARTS
    return any(re.match(pattern, start) for pattern in patterns)


def is_xgboost_file(path: FilePath) -> bool:
    return isfile(path) and bool(re.match(_XGBOOST_START, _start_of(path)))  # noqa: PTH113


def check_is_readable(path: FilePath) -> Literal["xgboost", "lightgbm"]:
    """The library whose file it is. Any file but the two that are read is refused by name."""
    if not isfile(path):  # noqa: PTH113  Path.is_file raises for a long text.
        raise RuletreeError(
            f"Expected a model with predict, or a booster's file. {str(path)!r} is no file."
        )
    start = _start_of(path)
    if re.match(_XGBOOST_START, start):
        return "xgboost"
    if re.match(_LIGHTGBM_START, start):
        return "lightgbm"
    for pattern, refusal in _REFUSED_STARTS.items():
        if re.match(pattern, start):
            raise RuletreeError(f"{path} {refusal}")
    raise RuletreeError(
        f"{path} is neither XGBoost's JSON or UBJSON model nor LightGBM's text model. ruletree's "
        "own files are opened by load."
    )
