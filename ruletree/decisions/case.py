"""`Case`: one decision with its reasons, counterfactual changes, similar cases and HTML page."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import starmap
from typing import Any, Literal

import numpy as np
import pandas as pd

from ruletree._base.errors import quietly, warn
from ruletree._base.output import FilePath, write_file
from ruletree._base.tables import Table, as_table, row_labels
from ruletree._base.wording import (
    Label,
    exact_text,
    join_words,
    one_line,
    probability_text,
    text_beside,
)
from ruletree.columns.rows import Rows
from ruletree.decisions.case_context import CaseContext
from ruletree.decisions.change_limits import ChangeLimits
from ruletree.decisions.counterfactuals import Counterfactuals, find_counterfactuals
from ruletree.decisions.notice import (
    Notice,
    NoticeWriter,
    Wording,
    check_columns,
    doubts_about_audit,
)
from ruletree.decisions.reasons import Reason, shown_text
from ruletree.model.core.rule import Rule
from ruletree.pages.explanation_page import add_rule_sections
from ruletree.pages.numerals import Numerals
from ruletree.pages.page import Block, Items, Lead, Page, TableBlock, embedded
from ruletree.pages.sources import MADE_BY, model_text

_EXACT_ROWS_AT_ONCE = 2000
_WITH_CHANGES = "With any one of these, and all else the same, the model decides otherwise."
_STATUS_TEXTS = {
    "exact": f"{_WITH_CHANGES} The first is the smallest possible.",
    "searched": f"{_WITH_CHANGES} They were found by a search, so smaller ones may exist.",
    "none exists": (
        "None exists: no allowed values of the columns that may change would reverse the decision."
    ),
    "none found": "None found. The search was not exhaustive, so one may still exist.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """One decision of an audited model, with its reasons, changes and similar past cases.

    Everything here comes from the real model. Details are worked out when they are first read.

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
    _shapley_blocks: dict[int, np.ndarray]  # Shared by the cases that were explained together.

    @property
    def is_adverse(self) -> bool:
        """Whether the prediction is the audit's adverse class, such as a refusal."""
        return self.prediction == self._context.settings.adverse

    @cached_property
    def values(self) -> dict[str, Label | None]:
        """The person's own values in the model's columns, with None for a missing one."""
        model = self._context.model
        return model.schema.decode(self._rows, self._row, model.inputs)

    @property
    def rule(self) -> Rule | None:
        """The rule that decided, or None for the default, blended leaves or other model types."""
        readable = self._context.model.readable
        if readable is None:
            return None
        rules = readable.as_rules()
        (index,) = readable.deciding_rules(self._alone)
        return rules[index] if index < len(rules) else None

    @cached_property
    def reasons(self) -> list[Reason]:
        """Up to four reasons for an adverse decision, strongest first. Empty for any other."""
        if not self.is_adverse:
            return []
        finder, model = self._context.reason_finder, self._context.model
        found = finder.reasons_from(self._rises[None], model, self._rows, np.array([self._row]))
        return found.of_row(0)

    @property
    def _rises(self) -> np.ndarray:
        """The row's Shapley values. Exact ones cost far less for a block of rows at once."""
        finder, model = self._context.reason_finder, self._context.model
        size = _EXACT_ROWS_AT_ONCE if finder.is_exact else 1
        block, place = divmod(self._row, size)
        if block not in self._shapley_blocks:
            values = self._rows.values[self._row - place :][:size]
            self._shapley_blocks[block] = finder.shapley_values(model, values)
        return self._shapley_blocks[block][place]

    @property
    def shapley_values(self) -> dict[str, float]:
        """Each column's Shapley value: how far it pushes the model towards the adverse decision.

        The baseline is the reference rows. For a scorecard or an ensemble the values are exact, and
        on the raw score. Otherwise they are estimates, on the probability or on the decision.
        """
        return dict(zip(self.values, self._rises.tolist(), strict=True))

    @cached_property
    def _counterfactuals(self) -> Counterfactuals:
        if not self.is_adverse:
            return Counterfactuals([], "not needed")
        return self._changes_within(self._context.change_limits)

    def _changes_within(self, limits: ChangeLimits) -> Counterfactuals:
        """Find changes that move no column further in the direction that a reason cites."""
        context, row = self._context, self._rows.row(self._row)
        schema, codes = context.model.schema, context.settings.reason_codes
        names = {reason.column for reason in self.reasons if reason.column is not None}
        names.update(name for code in names & codes.keys() for name in codes[code])
        rule = self.rule
        stated = [
            (position, context.effects.direction_at(position, row[position]))
            for position in context.model.inputs
            if (column := schema.columns[position]).name in names and not column.is_categorical
            if not (column.is_ordered and rule)  # The rule's bounds, below, cover these.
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
        """Up to three smallest changes, as {column: new value}, that reverse an adverse decision.

        The real model confirms each. No change moves a column against a reason or against the
        column's overall effect, or to a rare value.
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
        """How the search for `changes` ended, and so whether the first is proved the smallest.

        It is "exact", "searched", "none exists" (which is proved), "none found" or "not needed".
        """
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
        """The sentences that a reader should see before trusting this decision."""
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
        """Return the explanation as plain data, ready for `json.dumps`."""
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
        """Return a page to print, for a reviewer. The person concerned gets a `notice`."""
        return self._page().html({"Model": model_text(self._context.model.adapter)} | MADE_BY)

    def save(self, path: FilePath) -> None:
        """Write the reviewer's page to an HTML file."""
        write_file(path, self.to_html())

    def notice(
        self,
        template: Literal["applicant", "patient"],
        *,
        decisions: Mapping[Any, str] | None = None,
        changeable: Collection[str] = (),
        wording: Mapping[str, Any] | FilePath | None = None,
    ) -> Notice:
        """Write a page for the person concerned, in whole sentences and without statistics.

        Args:
            template: An applicant's notice says what would change the decision. A patient's
                suggests no change, and says how often such results were right on the audited rows.
            decisions: By class, the sentence that announces it, such as "We cannot offer you this
                loan."
            changeable: The only columns in which an applicant's notice may suggest a change. A
                sensitive or fixed column is refused.
            wording: Sentences in place of the template's, as a mapping or a TOML file.

        Examples:
            >>> import ruletree as rt
            >>> X, y = {"debt": [10, 20, 60, 70]}, ["good", "good", "bad", "bad"]
            >>> report = rt.audit(rt.TreeClassifier().fit(X, y), X, y, adverse="bad")
            >>> (case,) = report.explain({"debt": 65})
            >>> "were 40 instead of 65" in str(case.notice("applicant", changeable=["debt"]))
            True
        """
        context = self._context
        words = Wording.of(template, wording, decisions, context.settings)
        names = [changeable] if isinstance(changeable, str) else list(changeable)
        check_columns(context, words, names)
        found = self.prediction, self.probabilities, self.values, self.reasons
        writer = NoticeWriter(context, words, self._alone.values[0], *found)
        for text in *self.warnings, *writer.doubts_about_person():
            warn(text if self._index_label is None else f"Row {self._index_label}: {text}")
        for text in doubts_about_audit(context) if template == "patient" else ():
            warn(text)
        return writer.write(names, self._changes_within)

    @cached_property
    def _alone(self) -> Rows:
        """The case's row, without the others that were explained with it."""
        return Rows(self._rows.values[[self._row]])

    def _page(self) -> Page:
        settings, model = self._context.settings, self._context.model
        labels, own = settings.column_labels, model.adapter.predictor
        which = "one row" if self._index_label is None else f"row {one_line(self._index_label)}"
        similar = () if self.similar is None else self.similar.index
        numerals = Numerals.of(model.schema.columns, labels, *settings.classes, *similar)
        page = Page(f"The decision on {which}", "case", numerals=numerals)
        outcome = f"{labels(settings.target)}: {labels.outcome(self.prediction)}"
        kind = "an adverse" if self.is_adverse else "not an adverse"
        name = model.adapter.name if own is None else own.description
        detail = f"This is {kind} decision. It is a prediction by {name}, and not a known outcome."
        page.add("", [Lead(outcome, detail), self._cut_off_text()])
        page.add("", [Items(self.warnings, alarming=True)])
        if (form := model.card or model.readable) is not None:
            add_rule_sections(page, form.renamed(labels).explain_rows(self._alone)[0])
        if self.is_adverse:
            reasons = [reason.text(labels) for reason in self.reasons]
            page.add("Principal reasons", [Items(reasons, numbered=True)])
            page.add("What would reverse it", self._change_blocks())
        page.add("Similar past cases", [*self._voter_blocks(), *self._similar_blocks()])
        values = [[labels(name), self._cell(name, value)] for name, value in self.values.items()]
        table = TableBlock(["Column", "Value"], values, n_prose_columns=2)
        page.add("The values that the model used", [table])
        return page

    def _cut_off_text(self) -> str:
        """State the model's probability, and the cut-off or rule that gives the decision."""
        settings, model = self._context.settings, self._context.model
        positive = settings.column_labels.outcome_text(settings.pos_label)
        if settings.threshold is not None:
            text = (
                f"The audit's cut-off is {exact_text(settings.threshold)}: from that probability "
                f"on the decision is {positive}, whatever the model would say by itself."
            )
        elif model.card is not None:
            text = model.card.renamed(settings.column_labels).meaning
        elif model.readable is not None:
            text = "There is no cut-off: each rule gives its own decision."
        elif self._context.record.decides_at_half:
            text = "The cut-off is 0.5: the model decides for the likelier class."
        else:
            text = "The audit set no cut-off, so the decision is the model's own."
        if not (self.probabilities and model.adapter.has_risks):
            return text
        probability = self.probabilities[settings.pos_label]
        risk = text_beside(probability, settings.threshold or 0.5, 2)
        risk = probability_text(probability) if risk in ("0.00", "1.00") else risk
        return f"The model's probability of {positive} is {risk}. {text}"

    def _change_blocks(self) -> Iterator[Block]:
        settings, schema = self._context.settings, self._context.model.schema
        labels = settings.column_labels
        yield _STATUS_TEXTS[self.changes_status]
        # A change may also touch one-hot columns that the model does not use.
        own = schema.decode(self._alone, 0, range(len(schema.columns))) | self.values

        def part(name: str, value: Label | None) -> str:
            new, old = (
                self._cell(name, one)
                if schema[name].is_zero_or_one
                else shown_text(labels, name, one)
                for one in (value, own[name])
            )
            return f"{labels(name)} {new} instead of {old}"

        if texts := [join_words(starmap(part, one.items()), "and") for one in self.changes]:
            yield Items(texts, numbered=True)
        yield (
            "No column may move against a reason above. Unless the audit's directions or ranges "
            "say so, none may move against its overall effect either, or to a value that few rows "
            "have."
        )
        if settings.fixed:
            yield f"Held fixed: {labels.listed(settings.fixed)}."

    def _voter_blocks(self) -> Iterator[Block]:
        """Say how the neighbours voted, if the model decides by its training rows."""
        model = self._context.model.adapter.predictor
        if model is not None and model.contains_training_rows:
            (voters,) = quietly(model.explain_rows, self._alone)
            yield (
                f"This model decides by a vote of the nearest past cases. Of this row's "
                f"{len(voters.targets)}, {self._outcomes_text(pd.Series(voters.targets))}."
            )

    def _similar_blocks(self) -> list[Block]:
        context, similar = self._context, self.similar
        if not context.model.inputs:
            return ["Left out: the model uses no column, so it treats all cases alike."]
        if similar is None:
            return ["Left out: this needs the training rows, and a known outcome for each."]
        if (own := context.model.adapter.predictor) is None:
            role = "They are alike in what the model responds to. It may or may not use them."
        elif own.contains_training_rows:
            role = "The audit has its own measure of likeness, so these may include the voters."
        else:
            role = "They are shown for comparison: the model does not look up past cases."
        outcomes = self._outcomes_text(similar["outcome"])
        sentence = f"Of the {len(similar)} most similar past cases, {outcomes}. {role}"
        if not context.shows_similar_rows:
            return [sentence]
        rounded, labels = similar.round({"distance": 3}), context.settings.column_labels
        rounded["outcome"] = rounded["outcome"].map(labels.outcome)
        lines = [
            [labels(name), *(self._cell(name, value) for value in rounded[name])]
            for name in rounded
        ]
        header = ["Past case", *map(str, similar.index)]
        return [sentence, TableBlock(header, lines, n_prose_columns=len(header))]

    def _cell(self, name: str, value: Any) -> str:
        labels, schema = self._context.settings.column_labels, self._context.model.schema
        if pd.isna(value):
            return "missing"
        if name in schema.positions and schema[name].is_zero_or_one and value in (0, 1):
            return labels.yes_or_no(name, value)
        shown = labels.value(name, value)
        return exact_text(shown) if isinstance(shown, float) else str(shown)

    def _outcomes_text(self, outcomes: pd.Series) -> str:
        text = self._context.settings.column_labels.outcome_text
        counts = outcomes.value_counts().items()
        return join_words([f"{n} had the outcome {text(label)}" for label, n in counts], "and")

    def __str__(self) -> str:
        return self._page().text()

    def __repr__(self) -> str:
        return f"<Case: {self._context.settings.audited_target.prediction_text(self.prediction)}>"

    def _repr_html_(self) -> str:
        return embedded(self.to_html())


def explain_decisions(context: CaseContext, X: Table) -> list[Case]:
    """Decide the rows of a table, and return a `Case` for each."""
    table = as_table(X)
    context = replace(context, model=context.model.with_categories_of(table))
    rows = context.model.adapter.encode(table)
    answers = context.model.decide(X, rows)
    classes = context.settings.classes
    index = row_labels(table) if isinstance(X, pd.DataFrame | pd.Series) else None
    blocks: dict[int, np.ndarray] = {}
    cases = []
    for row, code in enumerate(answers.predictions):
        shares = () if answers.probabilities is None else answers.probabilities[row].tolist()
        probabilities = dict(zip(classes, shares, strict=False))
        label = None if index is None else str(index[row])
        cases.append(Case(classes[code], probabilities, context, rows, row, label, blocks))
    return cases


def _whole_as_int(value: Label | None) -> Label | None:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value
