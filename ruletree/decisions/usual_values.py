"""What the favourable decisions usually have, which a reason sets beside the person's value."""

from dataclasses import dataclass

import numpy as np

from ruletree._base.wording import Label, label_text, rounded_text
from ruletree.columns.column import Column
from ruletree.model.core.labels import ColumnLabels


@dataclass(frozen=True)
class UsualValue:
    """The commonest category or the median of one column, in the favourable decisions."""

    column: Column
    value: float

    @staticmethod
    def of(column: Column, favoured: np.ndarray) -> "UsualValue":
        known = favoured[np.isfinite(favoured)]
        if len(known) == 0:
            return UsualValue(column, np.nan)
        if column.is_categorical:
            value = float(np.bincount(known.astype(int)).argmax())
        elif column.is_ordered:
            value = float(np.quantile(known, 0.5, method="lower"))
        else:
            value = float(np.median(known))
        return UsualValue(column, value)

    def detail(self, own: Label | None, labels: ColumnLabels) -> str:
        """What sets the person's own value apart."""
        usual = self.column.decode(self.value)
        if usual is None:
            return ""
        shown = label_text(labels.value(self.column.name, usual))
        if isinstance(usual, float) and not self.column.has_categories:
            is_usual = isinstance(own, float) and rounded_text(own) == rounded_text(usual)
            phrase = f"favourable decisions have a median of {rounded_text(usual)}"
        elif self.column.is_date:
            is_usual = own == usual
            phrase = f"favourable decisions have a median of {usual}"
        elif self.column.is_ordered:
            is_usual = own == usual
            phrase = f"favourable decisions have a median of {shown}"
        else:
            is_usual = own == usual
            phrase = f"favourable decisions most often have {shown}"
        # A common value can still count against someone, and citing it would contradict that.
        return "on average, the model scores other values more favourably" if is_usual else phrase
