"""What a report or an audit warns of."""

from abc import ABC, abstractmethod
from typing import ClassVar

from ruletree.model.core.labels import ColumnLabels


class CodedWarning(ABC):
    """A frozen dataclass that holds the facts. Tell warnings apart by `code`, never by text."""

    code: ClassVar[str]
    also_warns_in_python: ClassVar[bool] = False
    """Whether `audit` also gives it as a Python warning, since it puts every figure in doubt."""

    @abstractmethod
    def text(self, labels: ColumnLabels) -> str:
        """The one wording that pages, the terminal and Python's warnings all use.

        A reader may have to type a column's name, so give it by `labels.quoted` or `labels.listed`.
        """
