"""The notes below a printed list."""

from ruletree.model.core.form import IS_NOT_NOTE, MISSING_NOTE

__all__ = ["IS_NOT_NOTE", "MISSING_NOTE"]
