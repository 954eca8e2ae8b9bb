"""Recognising other libraries' model files by their first bytes, without loading an importer."""

import re
from os.path import isfile
from pathlib import Path

from ruletree._base.errors import RuletreeError
from ruletree._base.output import FilePath

UBJSON_START = b"{L\x00"
_AS_JSON = 'Save the model again with save_model("model.json").'
# By the pattern of a file's first bytes: its library, or the reason why it cannot be imported.
_KINDS = {
    rb'\s*\{\s*"(learner"|version":\s*\[)|' + re.escape(UBJSON_START): "xgboost",
    rb"tree\r?\n": "lightgbm",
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


def _kind_of(path: FilePath) -> str | None:
    if not isfile(path):  # noqa: PTH113  Path.is_file raises for a long text.
        return None
    with Path(path).open("rb") as file:
        start = file.read(256)
    return next((kind for pattern, kind in _KINDS.items() if re.match(pattern, start)), None)


def is_foreign_file(path: FilePath) -> bool:
    """Tell whether a file looks like another library's model, importable or not."""
    return _kind_of(path) is not None


def is_xgboost_file(path: FilePath) -> bool:
    """Tell whether a file starts as XGBoost's JSON or UBJSON model does."""
    return _kind_of(path) == "xgboost"


def check_is_readable(path: FilePath) -> str:
    """Return "xgboost" or "lightgbm" for a model file, or raise an error that says what it is."""
    if not isfile(path):  # noqa: PTH113
        raise RuletreeError(
            f"Expected a model with predict, or a booster's file. {str(path)!r} is no file."
        )
    kind = _kind_of(path) or (
        "is neither XGBoost's JSON or UBJSON model nor LightGBM's text model. ruletree's own "
        "files are opened by load."
    )
    if kind not in ("xgboost", "lightgbm"):
        raise RuletreeError(f"{path} {kind}")
    return kind
