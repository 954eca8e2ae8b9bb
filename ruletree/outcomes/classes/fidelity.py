"""The fidelity of rules to a classifier: the share of rows on which they agree."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ruletree._base.intervals import Estimate, estimate_columns, proportion, read_estimate
from ruletree._base.wording import Label, aligned_lines, label_text, plural
from ruletree.outcomes.fidelity import Fidelity


@dataclass(frozen=True, eq=False, repr=False)
class ClassFidelity(Fidelity):
    """Fidelity to a classifier, from each rule's or total's rows by that classifier's class."""

    _labels: tuple[Label, ...]

    @property
    def n_rows(self) -> int:
        return int(self._tallies.sum())

    @property
    def baseline(self) -> float:
        return float(self._tallies.sum(axis=0).max() / self.n_rows)

    @property
    def classes(self) -> pd.DataFrame:
        return self._agreement_table(0, pd.Index(self._labels, dtype=object))

    @property
    def rules(self) -> pd.DataFrame:
        return self._agreement_table(1, self._deciders)

    def headline(self) -> str:
        return (
            f"Fidelity on {plural(self.n_rows, 'held-out row')}: {self._estimate:.1%}, against "
            f"{self.baseline:.1%} for always the commonest class."
        )

    @property
    def _agreed(self) -> np.ndarray:
        """The row counts, set to 0 wherever the rules and the real model give different classes."""
        return self._tallies * (self._predictions[:, None] == np.arange(len(self._labels)))

    @property
    def _estimate(self) -> Estimate:
        return proportion(self._agreed.sum(), self.n_rows)

    def _agreement_table(self, summed_axis: int, names: pd.Index) -> pd.DataFrame:
        sums = zip(self._agreed.sum(summed_axis), self._tallies.sum(summed_axis), strict=True)
        lines = [
            {"rows": int(rows)} | estimate_columns({"fidelity": proportion(agreed, rows)})
            for agreed, rows in sums
        ]
        return pd.DataFrame(lines, names)

    def _table_lines(self) -> list[str]:
        by_class = self.classes.to_dict("index").items()
        named_lines = [(f"Model says {label_text(label)}", line) for label, line in by_class]
        if self._deciders.name == "rule":  # A scorecard has too many totals to list twice.
            for name, line in self.rules.to_dict("index").items():
                named_lines.append(("Default" if name == "default" else f"Rule {name}", line))
        table = [["", "Rows", "Agreement (95% interval)"]]
        for name, line in named_lines:
            table.append([name, f"{line['rows']:,}", f"{read_estimate(line, 'fidelity'):.1%}"])
        return aligned_lines(table, left=(0, 2))
