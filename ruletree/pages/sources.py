"""What a page says of the data and the model that it was made from."""

from weakref import WeakKeyDictionary

from ruletree import __version__
from ruletree._base.errors import RuletreeError
from ruletree._base.options import FLAG, check_option
from ruletree._base.output import sha256
from ruletree.importers.adapter import Adapter
from ruletree.storage.files import model_json

MADE_BY = {"Made by": f"ruletree {__version__}"}
_DIGITS = 12
_model_files: WeakKeyDictionary[Adapter, bytes] = WeakKeyDictionary()


def check_page_options(data_name: object, include_rows: object = False) -> None:
    """Check the options that every function with a page takes."""
    if not isinstance(data_name, str | None):
        raise RuletreeError(f"data_name must be text, not {data_name!r}.")
    check_option("include_rows", include_rows, FLAG)


def data_text(name: str | None, rows: str, digest: str | None = None) -> str:
    """Describe a table, as in "loans.csv, 250 rows, checksum 5d41402abc4b"."""
    checksum = digest and f"checksum {digest[:_DIGITS]}"
    return ", ".join(filter(None, [name, rows, checksum]))


def version_text(digest: str) -> str:
    return f"version {digest[:_DIGITS]}"


def model_file(adapter: Adapter) -> bytes:
    """Return the model's saved file. It is made once, for the folder and its pages' version."""
    if adapter not in _model_files:
        _model_files[adapter] = model_json(adapter.model)
    return _model_files[adapter]


def model_text(adapter: Adapter) -> str:
    """Return a model's name for a page: for ruletree's own, "version" and the start of its hash."""
    if adapter.predictor is None:
        return adapter.name
    try:
        return version_text(sha256(model_file(adapter)))
    except RuletreeError:
        return "without a version, since it cannot be saved"
