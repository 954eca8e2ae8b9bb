"""The calls that a model makes to the packages above it.

Notebooks and `pickle` ask an object itself for its view and its content, but pages and storage
import the models. So the targets are named by strings, and imported when they are first called.
"""

from pkgutil import resolve_name
from typing import Any, Literal, SupportsIndex

_TARGETS = {
    "notebook": "ruletree.pages.model_views:notebook_html",
    "page": "ruletree.pages.explanation_page:explanation_html",
    "framed page": "ruletree.pages.explanation_page:explanation_in_notebook",
    "pickle": "ruletree.storage.pickles:reduce_for_pickle",
}


def call_upward(
    purpose: Literal["notebook", "page", "framed page", "pickle"], subject: object
) -> Any:
    """Return the subject's view for a notebook, its page, or its content for `pickle`."""
    return resolve_name(_TARGETS[purpose])(subject)


class PickledByStorage:
    """A mixin that hands pickling to `storage.pickles`, so that no internal class is named."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        # Storage declines a class that it does not know, such as a user's own estimator.
        return call_upward("pickle", self) or super().__reduce_ex__(protocol)
