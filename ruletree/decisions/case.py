"""One audited decision, explained."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from ruletree._base.output import FilePath, write_file
from ruletree._base.tables import Table, as_table, row_labels
from ruletree._base.wording import Label
from ruletree.columns.rows import Rows
from ruletree.decisions.case_context import CaseContext
from ruletree.decisions.case_page import case_page
from ruletree.decisions.change_limits import ChangeLimits
from ruletree.decisions.counterfactuals import Counterfactuals, find_counterfactuals
from ruletree.decisions.notice import Notice, write_notice
from ruletree.decisions.notice_wording import Wording
from ruletree.decisions.reasons import Reason
from ruletree.model.core.rule import Rule
from ruletree.pages.page import Page, embedded
from ruletree.pages.sources import MADE_BY, model_text

_EXACT_ROWS_AT_ONCE = 2000


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """Everything here comes from the real model. Details are worked out when they are first read.

    Attributes:
        prediction: The decision, after any threshold of the audit.
        probabilities: The model's probability of each class, if it gives any.
    """

    prediction: Label
    probabilities: dict[Label, float]
    _context: CaseContext
    _rows: Rows
    _row: int
    _index_label: str | None
    _shapley_values: "_ShapleyValues"

    @property
    def is_adverse(self) -> bool:
        """Whether this is the decision that a person is owed reasons for."""
        return self.prediction == self._context.settings.adverse

    @cached_property
    def values(self) -> dict[str, Label | None]:
        """The person's own values in the model's columns, with None for a missing one."""
        model = self._context.model
        return model.schema.decode(self._rows, self._row, model.inputs)

    @property
    def rule(self) -> Rule | None:
        """The rule that decided. None for the default, a blend, or where no one rule does."""
        readable = self._context.model.adapter.readable
        if readable is None:
            return None
        rules = readable.as_rules()
        (index,) = readable.deciding_rules(Rows(self._rows.values[[self._row]]))
        return rules[index] if index < len(rules) else None

    @cached_property
    def reasons(self) -> list[Reason]:
        """For an adverse decision, one to four reasons, the weightiest first."""
        if not self.is_adverse:
            return []
        context = self._context
        own = self._shapley_values.of_row(self._row)[None]
        positions = np.array([self._row])
        return context.reason_finder.reasons_from(own, context.model, self._rows, positions)[0]

    @property
    def shapley_values(self) -> dict[str, float]:
        """By column, how far it moves the model from the reference rows to the adverse decision.

        For a scorecard or an ensemble they are exact, and on the raw score. Otherwise they are
        estimates, on the probability or on the decision.
        """
        return dict(zip(self.values, self._shapley_values.of_row(self._row).tolist(), strict=True))

    @cached_property
    def _counterfactuals(self) -> Counterfactuals:
        if not self.is_adverse:
            return Counterfactuals([], "not needed")
        return self._changes_within(self._context.change_limits)

    def _changes_within(self, limits: ChangeLimits) -> Counterfactuals:
        """Never further in a direction that a reason holds against the person."""
        context, row = self._context, self._rows.row(self._row)
        schema, codes = context.model.schema, context.settings.reason_codes
        names = {reason.column for reason in self.reasons if reason.column is not None}
        names.update(name for code in names & codes.keys() for name in codes[code])
        rule = self.rule
        stated = [
            (position, context.effects.direction_at(position, row[position]))
            for position in context.model.inputs
            if (column := schema.columns[position]).name in names and not column.is_categorical
            if not (column.is_ordered and rule)  # Only the rule calls a rank high or low.
        ]
        bounds = {
            (schema.positions[own.column], own.direction)
            for own in (rule.conditions if rule else ())
            if own.direction and own.column in names
        }
        # A range can be left at either end.
        stated += [(at, side) for at, side in bounds if (at, -side) not in bounds]
        return find_counterfactuals(
            context.model, limits.respecting(stated), row, is_repeatable=context.is_repeatable
        )

    @property
    def changes(self) -> list[dict[str, Label | None]]:
        """Up to three re-scored ways to reverse an adverse decision, the smallest first.

        None moves a column against a reason or its overall effect, or to a rare value.
        """
        columns = self._context.model.schema.columns
        return [
            {
                columns[position].name: _whole_as_int(columns[position].decode(value))
                for position, value in change.items()
            }
            for change in self._counterfactuals.changes
        ]

    @property
    def changes_status(self) -> str:
        """One of "exact", "searched", "none exists" (proved), "none found" and "not needed"."""
        return self._counterfactuals.status

    @cached_property
    def similar(self) -> pd.DataFrame | None:
        """The nearest past cases and their outcomes. None without training rows and outcomes."""
        training = self._context.training
        if training is None:
            return None
        shows_values = self._context.shows_similar_rows
        return training.similar_to(self._rows.row(self._row), shows_values=shows_values)

    @property
    def warnings(self) -> list[str]:
        """What a reader should know before trusting this decision."""
        model = self._context.model
        warnings = model.schema.row_warnings(
            self._rows, self._row, model.inputs, model.adapter.is_not_columns
        )
        if not self._context.is_repeatable:
            warnings.append(
                "The model is not repeatable: asked again, it may decide otherwise, with or "
                "without any change."
            )
        return warnings

    def to_dict(self) -> dict[str, Any]:
        """The explanation as plain data, ready for `json.dumps`."""
        similar = self.similar
        if similar is not None:
            similar = similar.astype(object).where(similar.notna(), None).to_dict("records")
        return {
            "prediction": self.prediction,
            "probabilities": self.probabilities,
            "values": self.values,
            "changes": self.changes,
            "changes_status": self.changes_status,
            "warnings": self.warnings,
            "reasons": [asdict(reason) for reason in self.reasons],
            "similar": similar,
        }

    def to_html(self) -> str:
        """A page to print, for a reviewer. The person concerned gets a `notice`."""
        return self._page().html({"Model": model_text(self._context.model.adapter)} | MADE_BY)

    def save(self, path: FilePath) -> None:
        """Write that page."""
        write_file(path, self.to_html())

    def notice(
        self,
        template: Literal["applicant", "patient"],
        *,
        decisions: Mapping[Any, str] | None = None,
        changeable: Collection[str] = (),
        wording: Mapping[str, Any] | FilePath | None = None,
    ) -> Notice:
        """A page for the person concerned, in whole sentences and without statistics.

        Args:
            template: An applicant's notice says what would change the decision. A patient's
                suggests no change, and says how often such results were right on the audited rows.
            decisions: By class, the sentence that announces it, such as "We cannot offer you this
                loan."
            changeable: The only columns in which an applicant's may suggest a change. A sensitive
                or fixed one is refused.
            wording: Sentences in place of the template's, as a mapping or a TOML file.

        Examples:
            >>> import ruletree as rt
            >>> X, y = {"debt": [10, 20, 60, 70]}, ["good", "good", "bad", "bad"]
            >>> report = rt.audit(rt.TreeClassifier().fit(X, y), X, y, adverse="bad")
            >>> (case,) = report.explain({"debt": 65})
            >>> "were 40 instead of 65" in str(case.notice("applicant", changeable=["debt"]))
            True
        """
        words = Wording.of(template, wording, decisions, self._context.settings)
        row = self._rows.row(self._row)
        return write_notice(
            self, self._context, row, self._index_label, words, changeable, self._changes_within
        )

    def _page(self) -> Page:
        return case_page(
            self, self._context, Rows(self._rows.values[[self._row]]), self._index_label
        )

    def __str__(self) -> str:
        return self._page().text()

    def __repr__(self) -> str:
        return f"<Case: {self._context.settings.audited_target.prediction_text(self.prediction)}>"

    def _repr_html_(self) -> str:
        return embedded(self.to_html())


class _ShapleyValues:
    """Those of rows that were explained together. Exact ones cost far less for many at once."""

    def __init__(self, context: CaseContext, rows: Rows) -> None:
        self._context = context
        self._rows = rows
        self._block_size = _EXACT_ROWS_AT_ONCE if context.reason_finder.is_exact else 1
        self._blocks: dict[int, np.ndarray] = {}

    def of_row(self, row: int) -> np.ndarray:
        block, place = divmod(row, self._block_size)
        if block not in self._blocks:
            values = self._rows.values[row - place :][: self._block_size]
            self._blocks[block] = self._context.reason_finder.shapley_values(
                self._context.model, values
            )
        return self._blocks[block][place]


def explain_decisions(context: CaseContext, X: Table) -> list[Case]:
    table = as_table(X)
    context = replace(context, model=context.model.with_categories_of(table))
    rows = context.model.adapter.encode(table)
    answers = context.model.decide(X, rows)
    classes = context.settings.classes
    index = row_labels(table) if isinstance(X, pd.DataFrame | pd.Series) else None
    shapley_values = _ShapleyValues(context, rows)
    cases = []
    for row, code in enumerate(answers.predictions):
        probabilities = {}
        if answers.probabilities is not None:
            probabilities = dict(zip(classes, answers.probabilities[row].tolist(), strict=True))
        index_label = None if index is None else str(index[row])
        cases.append(
            Case(classes[code], probabilities, context, rows, row, index_label, shapley_values)
        )
    return cases


def _whole_as_int(value: Label | None) -> Label | None:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value
