"""`compare`: what changes from one model to another."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.findings import as_json, json_bytes
from ruletree._base.options import POSITIVE, UNSET, check_option, integer_from
from ruletree._base.output import FilePath
from ruletree._base.tables import Table, as_table, column_names, row_labels, take_rows
from ruletree._base.wording import Label, join_words, plural
from ruletree.columns.schema import Schema
from ruletree.data.per_row import as_outcomes
from ruletree.importers.adapter import Adapter, AnyModel, adapt
from ruletree.importers.proving import Compared, exact_agreement
from ruletree.measures.evaluate import class_codes
from ruletree.measures.groupings import groupings_from
from ruletree.measures.swaps import Swaps
from ruletree.model.core.predictor import is_own
from ruletree.pages.base import Report, save_one_or_all
from ruletree.pages.page import Page
from ruletree.pages.sources import check_page_options, data_text, model_text
from ruletree.proofs.assumptions import Ranges
from ruletree.proofs.equivalence import Agreement, Difference
from ruletree.proofs.questions import provable_of
from ruletree.proofs.search import Budget
from ruletree.reports.comparison_page import GROUPS, REGIONS, comparison_page

COMPARISON_FORMAT_VERSION = 2
COMPARISON_FILES = ("comparison.html", "comparison.md", "comparison.json")
_MAX_PRINTED_REGIONS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Report):
    """What changes from an old model to a new one. Printing it gives the summary.

    Attributes:
        equivalent: True if every possible row gets the same prediction from both, False if one
            does not, and None if that is unknown.
        counterexample: A DataFrame of one row on which they differ, or None.
        differences: The regions where they differ, as `Difference`s, which may overlap. None
            unless both models are rule lists, trees or scorecards.
        all_differences_listed: Whether it is proved that they agree outside those regions.
        assumptions: What was taken for granted about the rows, in words.
        swaps: With rows, a DataFrame with a line for each move, such as "good → bad", and for
            the rows that stay. With outcomes it has each line's rows `with_outcome`, and their
            `event_rate` with its 95% interval.
        moved: With rows, the `old` and `new` prediction of each one that moves.
        groups: With `sensitive_features`, for each group the rows that move `up` to `pos_label`
            and `down` from it, the `old` and `new` share that gets it, and the `change`.
        pos_label: The class that counts as the event, if there are rows.
    """

    equivalent: bool | None
    counterexample: pd.DataFrame | None
    differences: tuple[Difference, ...] | None
    all_differences_listed: bool
    assumptions: tuple[str, ...]
    swaps: pd.DataFrame | None
    moved: pd.DataFrame | None
    groups: pd.DataFrame | None
    pos_label: Label | None
    explanation: tuple[str, ...]
    region_notes: tuple[str, ...]
    region_schema: Schema | None
    adapters: tuple[Adapter, Adapter]
    data_name: str | None

    def to_dict(self) -> dict[str, Any]:
        """The findings, as in the JSON file. They hold no row of the table."""
        differences = [
            {"conditions": one.phrases(), "old": one.old, "new": one.new, "rows": one.n_rows}
            for one in self.differences or ()
        ]
        findings = {
            "format": "ruletree-comparison",
            "version": COMPARISON_FORMAT_VERSION,
            "equivalent": self.equivalent,
            "assumptions": self.assumptions,
            "differences": None if self.differences is None else differences,
            "all_differences_listed": self.all_differences_listed,
            "pos_label": self.pos_label,
        }
        for name, table in ("swaps", self.swaps), ("groups", self.groups):
            findings[name] = None if table is None else table.reset_index().to_dict("records")
        return as_json(findings)

    def save(self, path: FilePath) -> None:
        """Write one .html, .md or .json file, or for any other name a folder with all three."""
        save_one_or_all(path, self.files())

    def files(self) -> dict[str, str | bytes]:
        contents = self.to_html(), self.to_markdown(), json_bytes(self.to_dict())
        return dict(zip(COMPARISON_FILES, contents, strict=True))

    def __str__(self) -> str:
        texts = [super().__str__()]
        if self.differences:
            lines = [f"  {difference}" for difference in self.differences[:_MAX_PRINTED_REGIONS]]
            if len(self.differences) > len(lines):
                lines.append(f"  … and {len(self.differences) - len(lines)} more.")
            texts.append("\n".join([f"{REGIONS}:", *lines]))
        if self.groups is not None:
            texts.append(self._page.text(GROUPS).partition("\n\n")[2])
        return "\n\n".join(texts)

    __repr__ = __str__

    def _make_page(self) -> Page:
        return comparison_page(self)

    def _make_sources(self) -> dict[str, str]:
        old, new = map(model_text, self.adapters)
        rows = "none" if self.swaps is None else plural(self.swaps["rows"].sum(), "row")
        return {"Data": data_text(self.data_name, rows), "Old model": old, "New model": new}


def compare(
    old: AnyModel,
    new: AnyModel,
    X: Table | None = None,
    y: ArrayLike | None = None,
    *,
    pos_label: Label | None = None,
    sensitive_features: Any = None,
    ranges: Ranges | None = None,
    complete_rows: bool = False,
    max_differences: int = 50,
    time_limit: float | None = 60,
    data_name: str | None = None,
) -> Comparison:
    """Prove that two models decide alike, or show where and for whom they do not.

    Rule lists, trees, scorecards, and the ensembles that `import_model` takes are compared on every
    possible row, as by `prove`. Other models are compared on the rows of `X` alone.

    Args:
        old: Any fitted model.
        new: Another, for the same classes or for a number.
        X: Rows, for the swap sets. They also guide the proof, as in `prove`.
        y: Their outcomes, for the event rate of each swap set. A row that lacks one still counts
            among those that move.
        pos_label: The event. By default a model's own, or 1 or True, or else the rarest class.
        sensitive_features: Columns of `X` by name, or their values, for the effect on each group.
        ranges: As in `prove`. The swap sets count every row of `X` in any case.
        complete_rows: As in `prove`.
        max_differences: The most regions to list.
        time_limit: In seconds, for the proof and the regions.
        data_name: What the page calls the data, such as a file and its date.

    Returns:
        A `Comparison`, which prints as its summary and saves as a page.

    Examples:
        >>> import ruletree as rt
        >>> X = {"debt": [0.1, 0.45, 0.6]}
        >>> old = rt.parse_rules("IF debt > 0.4 THEN bad\\nOTHERWISE good", X)
        >>> new = rt.parse_rules("IF debt >= 0.5 THEN bad\\nOTHERWISE good", X)
        >>> rt.compare(old, new).differences
        (IF 0.4 < debt < 0.5 THEN bad → good,)
        >>> rt.compare(old, new, X).moved
           old   new
        1  bad  good
    """
    check_page_options(data_name)
    check_option("time_limit", time_limit, UNSET | POSITIVE)
    check_option("max_differences", max_differences, integer_from(0))
    if X is None:
        for name, value in ("y", y), ("sensitive_features", sensitive_features):
            if value is not None:
                raise RuletreeError(f"{name} needs the rows that it belongs to, as X.")
    elif as_table(X).shape[0] == 0:
        raise RuletreeError("X has no rows.")
    sides = Compared.of(old, X), Compared.of(new, X)
    if X is None:
        for side in sides:
            provable_of(side.model if side.exact is None else side.exact, "Without rows, compare")
    first, second = (side.exact if X is None else side.model for side in sides)
    adapters = adapt(first, _own_columns(first, X), y), adapt(second, _own_columns(second, X), y)
    _check_targets(*adapters)
    swaps = None if X is None else _swaps(*adapters, X, y, pos_label)
    groupings = [] if X is None else groupings_from(sensitive_features, X)

    budget = Budget(seconds=time_limit)
    agreement = exact_agreement(*sides, X, ranges, complete_rows, budget, max_differences)
    if isinstance(agreement, str):
        assert swaps is not None
        agreement = _agreement_on_rows(swaps, X, agreement)
    return Comparison(
        equivalent=agreement.equivalent,
        counterexample=agreement.counterexample,
        differences=agreement.differences,
        all_differences_listed=agreement.all_differences_listed,
        assumptions=agreement.assumptions,
        swaps=None if swaps is None else swaps.table(),
        moved=None if swaps is None else swaps.moved_rows(),
        groups=swaps.by_group(groupings) if swaps and groupings else None,
        pos_label=None if swaps is None else swaps.event,
        explanation=agreement.explanation,
        region_notes=agreement.region_notes,
        region_schema=agreement.schema,
        adapters=adapters,
        data_name=data_name,
    )


def _check_targets(old: Adapter, new: Adapter) -> None:
    classes = old.target.classes, new.target.classes
    if any(
        adapter.predictor is not None and adapter.predictor.is_density for adapter in (old, new)
    ):
        raise RuletreeError("compare needs models that predict a target, and a density does not.")
    if any(classes) and set(classes[0]).isdisjoint(classes[1]):
        first, second = (join_words(map(repr, its), "or") if its else "numbers" for its in classes)
        raise RuletreeError(
            f"The old model predicts {first} and the new one {second}, so they cannot be compared."
        )


def _own_columns(model: AnyModel, X: Table) -> Table:
    """scikit-learn wants just the columns that it was fitted on, and two models may differ."""
    if X is None or is_own(model) or not hasattr(model, "feature_names_in_"):
        return X
    wanted = list(model.feature_names_in_)
    names = column_names(as_table(X))
    if names is None or names == wanted:
        return X
    for name in wanted:
        if name not in names:
            error = unknown_name_error("column", name, names)
            raise RuletreeError(f"{type(model).__name__} needs a column that X lacks. {error}")
    return as_table(X)[wanted]


def _predictions(adapter: Adapter, X: Table, which: str) -> np.ndarray:
    """Class codes or numbers."""
    if adapter.predictor is not None:  # Probabilities are not needed, and some would warn.
        labels = adapter.predictor.predict(X)
        return adapter.target.codes(labels) if adapter.target.classes else labels
    try:
        return adapter.answer(_own_columns(adapter.model, X)).predictions
    except ValueError as error:
        raise RuletreeError(f"The {which} model, {adapter.name}, refuses X: {error}") from error


def _swaps(
    old: Adapter, new: Adapter, X: Table, y: ArrayLike | None, pos_label: Label | None
) -> Swaps:
    index = row_labels(as_table(X))
    outcomes = as_outcomes(y, X)
    is_known = outcomes.notna().to_numpy()
    before = _predictions(old, X, "old")
    after = _predictions(new, X, "new")
    if not old.target.classes:
        if pos_label is not None:
            raise RuletreeError("pos_label applies only to models that predict classes.")
        numbers = np.full(len(index), np.nan)
        if is_known.any():
            numbers[is_known] = old.target.encode(outcomes[is_known].infer_objects())
        return Swaps(before, after, index, None, None if y is None else numbers)
    before = np.array(old.target.classes, object)[before]
    after = np.array(new.target.classes, object)[after]
    if pos_label is None:
        pos_label = (new if old.target.pos_label is None else old).target.pos_label
    target = (old if pos_label is None or pos_label in old.target.classes else new).target
    if target.rarest_class is None and new.target.rarest_class in target.classes:
        target = replace(target, rarest_class=new.target.rarest_class)
    actual = np.full(len(index), None, object)
    if is_known.any():
        labels, codes = class_codes(outcomes[is_known].infer_objects(), target.classes)
        actual[is_known] = np.array(labels, object)[codes]
    event = target.choose_pos_label(pos_label, actual[is_known] if is_known.any() else before)
    return Swaps(before, after, index, event, None if y is None else actual)


def _agreement_on_rows(swaps: Swaps, X: Table, why_not_exact: str) -> Agreement:
    if not swaps.has_moved.any():
        return Agreement(None, None, (why_not_exact,))
    row = take_rows(as_table(X), np.flatnonzero(swaps.has_moved)[:1])
    return Agreement(False, pd.DataFrame(row.toarray() if sparse.issparse(row) else row))
