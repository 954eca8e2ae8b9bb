"""`audit`: validating its options, and running an audit of a classifier's decisions."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import sparse

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.options import PROPER_FRACTION, UNSET, check_option
from ruletree._base.sampling_design import SamplingDesign
from ruletree._base.tables import Table, as_table, column_names, json_label
from ruletree._base.wording import Label
from ruletree.auditing.follow_up import follow_up_of, split_follow_up, with_cut_off
from ruletree.auditing.importing import AuditSubject, audited_classes
from ruletree.auditing.report import AuditReport
from ruletree.checks.audit_context import AuditContext, audited_outcomes, ids_design
from ruletree.columns.description import UNDESCRIBED, attached_descriptions
from ruletree.columns.schema import Schema
from ruletree.data.inference import ColumnSelection
from ruletree.data.per_row import Weighing, as_outcomes
from ruletree.decisions.audited_model import AuditedModel, Policy, without_unused_values
from ruletree.decisions.reasons import checked_reason_codes
from ruletree.decisions.reference import ReferenceKind
from ruletree.decisions.settings import AuditSettings, FollowUpSettings, SavedGrouping
from ruletree.importers.adapter import Adapter, AnyModel, adapt
from ruletree.measures.groupings import Grouping, column_grouping, groupings_from
from ruletree.measures.row_groups import (
    Groups,
    column_or_values,
    design_of,
    without_columns,
)
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.core.predictor import OwnModel, predictor_of, with_predictor
from ruletree.outcomes.classes.cut_off import CutOff
from ruletree.pages.sources import check_page_options
from ruletree.reports import thresholds


def audit(
    model: AnyModel,
    X: Table,
    y: Any = None,
    *,
    adverse: Label | None = None,
    train: Table = None,
    train_target: Any = None,
    reference: Table = None,
    reason_codes: Mapping[str, Sequence[str]] | None = None,
    sensitive_features: Any = None,
    groups: Groups = None,
    sample_weight: Groups = None,
    fixed: Collection[str] = (),
    ranges: Mapping[str, Sequence[Any]] | None = None,
    directions: Mapping[str, str] | None = None,
    pos_label: Label | None = None,
    threshold: float | None = None,
    prevalence: float | None = None,
    labels: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
    categorical_features: ColumnSelection | None = None,
    show_rows: bool = False,
    data_name: str | None = None,
    include_rows: bool = False,
    progress: Callable[[float], None] | None = None,
) -> AuditReport:
    """Measure a classifier's decisions, compare groups, and give reasons for the adverse ones.

    Args:
        model: Any fitted classifier, a `Tree`, a `RuleSet` or a function from a table to classes.
            Or a booster or its file. What `import_model` takes gets exact reasons and changes.
            Or a survival model, with follow-up times for `y`.
        X: Rows that the model has not seen, as the model takes them.
        y: Their true classes, with a missing value where one is not known. Without any, the audit
            has decisions, reasons, disparities and drift.
        adverse: The decision that a person is owed reasons for. Only a survival model can do
            without: it decides True from the `threshold` on, which it needs, and that is adverse.
        train: The training rows, to check for overlap and drift, and for similar past cases.
        train_target: Their classes, for the outcomes of those cases.
        reference: The rows that reasons are measured against, so that a person's never depend on
            who else is audited. By default `train`, and without that `X`. Only a hash is saved.
        reason_codes: Maps your own wording of a reason to the columns that are summed under it.
        sensitive_features: Names of columns of `X`, or each row's group as a Series, a table or
            a mapping of names to values.
        groups: Each row's patient or account, or the name of that column. Intervals and tests then
            treat patients or accounts, and not rows, as independent.
        sample_weight: As for `evaluate`. A row with a count of 3 is three rows of the audit.
        fixed: Columns that a suggested change must leave alone.
        ranges: By column, (lowest, highest) with None for no limit, or the allowed categories.
            An ordered column takes either: a tuple for its ends, or a list. By default a change
            keeps to the values that many rows have.
        directions: By column, "up" or "down" if it can only move that way. By default a number
            moves only the way that the model favours on the whole.
        pos_label: The class that sensitivity and AUC count. By default `adverse`.
        threshold: Decide `pos_label` when its probability is at least this, in place of the model's
            own decision.
        prevalence: Also give predictive values for a population with this share of `pos_label`.
        labels: Display names by column name.
        units: By column name, its unit.
        categorical_features: For another library's model, the columns of numbers that are really
            categories.
        show_rows: Show the values and index labels of similar past cases. They are other people's.
        data_name: What the page calls the data, such as a file and its date.
        include_rows: Let a reader search the decisions and their reasons on the audit's page, which
            then holds personal data.
        progress: Is called now and then with the share of the work that is done.

    Returns:
        An `AuditReport`. It prints as its summary, explains single decisions, and saves the folder
        that `verify` checks.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"debt": [10, 20, 60, 70]}, ["good", "good", "bad", "bad"]
        >>> report = rt.audit(rt.TreeClassifier().fit(X, y), X, y, adverse="bad")
        >>> (case,) = report.explain({"debt": 65})
        >>> print(case.reasons[0])
        debt is 65 (rule 2 applies when debt > 40)
        >>> case.changes
        [{'debt': 40}]

    References:
        Štrumbelj and Kononenko, "Explaining prediction models and individual predictions with
        feature contributions", 2014, for the reasons. Wachter, Mittelstadt and Russell,
        "Counterfactual explanations without opening the black box", 2018, for the changes.
    """
    check_page_options(data_name, include_rows)
    check_option("prevalence", prevalence, UNSET | PROPER_FRACTION)
    if train is None and train_target is not None:
        raise RuletreeError("train_target needs train.")
    table = as_table(X)
    if sparse.issparse(table):
        raise RuletreeError("An audit does not support sparse input. Make it dense.")
    if table.shape[0] == 0:
        raise RuletreeError("There are no rows to audit.")
    weights = column_or_values("sample_weight", sample_weight, table)
    weighing = Weighing.of(weights, table)
    ids = weighing.values(column_or_values("groups", groups, table))
    y = weighing.values(as_outcomes(y, table)) if weighing.rows is not None else y
    X = weighing.table(without_columns(X, [sample_weight], model))
    groupings = [
        _regrouped(own, table, weighing) for own in groupings_from(sensitive_features, table)
    ]
    table, times, follow_up = as_table(X), None, None
    if target := follow_up_of(model):
        follow_up = FollowUpSettings(
            target.horizon, target.name, target.time_name, target.event_label
        )
        model, adverse = with_cut_off(model, threshold), True if adverse is None else adverse
        if pos_label not in (None, True):
            raise RuletreeError("A survival model's threshold is for the event: omit pos_label.")
        (times, y), pos_label = split_follow_up(y, X, target.horizon), True
        if train_target is not None:
            classes_then = split_follow_up(train_target, train, target.horizon)[1]
            train_target = None if classes_then.isna().any() else classes_then
    check_option("threshold", threshold, UNSET | PROPER_FRACTION)
    if threshold and adverse is not None and (knockouts := thresholds.knockouts_of(model)):
        # They decide first whatever their risk, so the threshold goes into the model itself.
        form: Any = predictor_of(model)
        positive = _class(
            "pos_label", adverse if pos_label is None else pos_label, form.target.classes
        )
        cut_off = CutOff(form.target.code(positive), threshold)
        form = thresholds.with_cut_off(form, cut_off, len(knockouts))
        model, threshold = with_predictor(cast(OwnModel, model), form), None
    subject = AuditSubject.of(model, X)
    adapter = adapt(subject.model, X, y, categorical_features=categorical_features)
    classes = audited_classes(adapter)
    if adverse is None:
        raise RuletreeError("An audit needs adverse, the decision that is owed reasons.")
    for other_rows in train, reference:
        if other_rows is not None:
            adapter = adapter.with_orders_covering(other_rows)
    target_name, shown = _names(adapter, table, y, groupings, labels, units)
    adapter, unused = without_unused_values(adapter, subject.original, X)
    hidden = unused - {grouping.name for grouping in groupings}
    design = ids_design(groups, table) if isinstance(groups, str) else design_of(ids)
    design = replace(design, weights=weighing.weights)
    columns = [*dict.fromkeys([*adapter.schema.positions, *(column_names(table) or ())])]
    settings = AuditSettings(
        target=target_name,
        classes=classes,
        adverse=_class("adverse", adverse, classes),
        pos_label=_class("pos_label", adverse if pos_label is None else pos_label, classes),
        threshold=None if threshold is None else float(threshold),
        prevalence=None if prevalence is None else float(prevalence),
        fixed=_fixed_columns(fixed, adapter, table, groupings),
        labels=dict(shown.labels),
        units=dict(shown.units),
        value_labels={name: dict(own) for name, own in shown.values.items() if name not in hidden},
        class_names=dict(shown.classes),
        has_training_rows=train is not None,
        groups=[_saved_grouping(grouping, table) for grouping in groupings],
        ids=None if ids is None else _saved_ids(groups, str(ids.name), design),
        reference=_reference_kind(train, reference),
        reason_codes=checked_reason_codes(reason_codes, columns),
        follow_up=follow_up,
        weights=() if weights is None else tuple(map(float, weights)),
        **_column_settings(adapter.schema, unused, ranges or {}, directions or {}),
    )
    audited = AuditedModel.of(adapter, Policy.of(settings), subject.original)
    outcomes = audited_outcomes(y, table, classes)
    context = AuditContext.of(
        settings, audited, X, outcomes, design, groupings, why_not_imported=subject.why_not_imported
    )
    context = replace(context, follow_up=times, includes_rows=include_rows, progress=progress)
    if train is not None:
        context = context.with_training(train, train_target)
    if (frozen := train if reference is None else reference) is not None:
        context = replace(context, frozen_reference=context.reference_from(frozen))
    return AuditReport.of(context, data_name, show_rows)


def _regrouped(grouping: Grouping, table: Table, weighing: Weighing) -> Grouping:
    """Return a grouping of the table's rows for those that the weights keep or repeat."""
    if weighing.rows is None:
        return grouping
    if not _saved_grouping(grouping, table).codes:
        return column_grouping(grouping.name, weighing.table(table))
    return Grouping.of(grouping.name, pd.Series(grouping.names_by_row[weighing.rows]))


def _names(
    adapter: Adapter,
    table: Table,
    y: Any,
    groupings: list[Grouping],
    labels: Mapping[str, str] | None,
    units: Mapping[str, str] | None,
) -> tuple[str, ColumnLabels]:
    """Return the target's name, and display names merged from the model, the data and the user."""
    name = getattr(y, "name", None)
    target = (
        replace(adapter.target, name=name) if isinstance(name, str) and name else adapter.target
    )
    if adapter.predictor is None:  # A file's labels for the outcome came with `y`.
        target = replace(target, description=attached_descriptions(y).get(target.name, UNDESCRIBED))
    saved = ColumnLabels.of(adapter.schema, target)
    features = [grouping.name for grouping in groupings]
    in_table = {  # A saved model has lost the value labels of the columns that it does not use.
        column: dict(own.value_labels)
        for column, own in attached_descriptions(table).items()
        if own.value_labels and column in features and column not in saved.values
    }
    saved = replace(saved, values={**saved.values, **in_table})
    known = adapter.schema.positions
    return target.name, saved.overridden(labels, units, known, target.name, *features)


def _column_settings(
    schema: Schema,
    unused: Collection[str],
    ranges: Mapping[str, Sequence[Any]],
    directions: Mapping[str, str],
) -> dict[str, Any]:
    """Return the `AuditSettings` fields on columns, omitting limits on unused categorical ones."""
    orders = {column.name: column.categories for column in schema.columns if column.is_ordered}
    secret = {name for name in unused if schema[name].has_categories}
    return {
        "categorical": [column.name for column in schema.columns if column.has_categories],
        "ordered": orders,
        "ranges": {
            name: _plain_range(name, ends, orders.get(name))
            for name, ends in ranges.items()
            if name not in secret
        },
        "directions": {name: way for name, way in directions.items() if name not in secret},
    }


def _reference_kind(train: Table, reference: Table) -> ReferenceKind:
    if reference is not None:
        return "reference"
    return "audited" if train is None else "training"


def _class(option: str, given: Label, classes: tuple[Label, ...]) -> Label:
    """Check the class that an option names, and spell it as the model does, such as 1 for True."""
    if given not in classes:
        raise RuletreeError(f"{option}: {unknown_name_error('class', given, classes)}")
    return classes[classes.index(given)]


def _fixed_columns(
    fixed: Collection[str], adapter: Adapter, table: Table, groupings: list[Grouping]
) -> list[str]:
    """List the fixed columns, without those that the model was never given."""
    known = {*(column_names(table) or ()), *(grouping.name for grouping in groupings)}
    never_given = known - adapter.schema.positions.keys()
    listed = [fixed] if isinstance(fixed, str) else fixed
    return [name for name in listed if name not in never_given]


def _plain_range(name: str, ends: object, order: tuple[Label, ...] | None) -> list[Label | None]:
    """Turn a range into [lowest, highest] or allowed categories. `order` has ordered categories."""
    if isinstance(ends, str) or not isinstance(ends, Iterable):
        raise RuletreeError(
            f"ranges: {name!r} needs (lowest, highest) or a list of categories, not {ends!r}."
        )
    plain = [None if end in (None, -np.inf, np.inf) else json_label(end) for end in ends]
    if order and len(plain) == 2 and (isinstance(ends, tuple) or None in plain):
        return _categories_between(name, plain[0], plain[1], order)
    return plain


def _categories_between(
    name: str, lowest: Label | None, highest: Label | None, order: tuple[Label, ...]
) -> list[Label | None]:
    def rank(end: Label) -> int:
        for code, category in enumerate(order):
            if end in (category, str(category)):  # The command line gives only text.
                return code
        raise RuletreeError(f"ranges: {name!r}: {unknown_name_error('category', end, order)}")

    first = 0 if lowest is None else rank(lowest)
    last = len(order) - 1 if highest is None else rank(highest)
    if first > last:
        raise RuletreeError(
            f"ranges: {name!r} needs (lowest, highest), but {lowest!r} is above {highest!r}."
        )
    return list(order[first : last + 1])


def _saved_ids(given: Groups, name: str, design: SamplingDesign) -> SavedGrouping:
    """Return the ids for the manifest: their column's name, or else a code for each row."""
    if isinstance(given, str) or design.groups is None:
        return SavedGrouping(name)
    return SavedGrouping(name, codes=tuple(design.groups.tolist()))


def _saved_grouping(grouping: Grouping, table: Table) -> SavedGrouping:
    """Return a grouping for the manifest: its column's name, or else each row's group."""
    is_column = grouping.name in (column_names(table) or ())
    if is_column and column_grouping(grouping.name, table) == grouping:
        return SavedGrouping(grouping.name)
    return SavedGrouping(grouping.name, grouping.group_names, grouping.codes)
