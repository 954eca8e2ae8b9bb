"""`risk_table`: predicted and observed event rates by rule, scorecard total or risk band."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.intervals import observed_over_expected
from ruletree._base.options import PROPER_FRACTION, UNSET, Constraint, check_option, integer_from
from ruletree._base.sampling_design import SamplingDesign
from ruletree._base.tables import Table, as_table
from ruletree._base.wording import Label, label_text
from ruletree.columns.rows import Rows, positions_by_code
from ruletree.importers.adapter import Adapter, AnyModel, adapt
from ruletree.measures.evaluate import measure_answers
from ruletree.measures.row_groups import (
    Groups,
    MeasuredRows,
)
from ruletree.model.core.condition import conjunction_text
from ruletree.model.core.predictor import Predictor
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.card import Card
from ruletree.model.sums.scorecard import Scorecard
from ruletree.outcomes.classes.calibration import equal_bins
from ruletree.outcomes.classes.evaluation import ClassMeasurement
from ruletree.outcomes.follow_up.evaluation import FollowUpMeasurement
from ruletree.outcomes.follow_up.outcome import FollowUp

_N_BANDS = 10
Bands = int | Sequence[float] | None
_BANDS_OPTION = (
    UNSET
    | integer_from(1)
    | Constraint(
        ("a rising list of numbers",),
        lambda value: (
            np.ndim(value) == 1
            and np.asarray(value).dtype.kind in "iuf"
            and bool(np.all(np.diff(value) > 0))
        ),
    )
)


def risk_table(
    model: AnyModel,
    X: Table,
    y: ArrayLike,
    *,
    pos_label: Label | None = None,
    prevalence: float | None = None,
    bands: int | Sequence[float] | None = None,
    groups: Groups = None,
    sample_weight: Groups = None,
) -> pd.DataFrame:
    """Tabulate observed risks, from the riskiest rows down. Pass rows that the model has not seen.

    A line is a `rule` or a leaf, a scorecard's `total`, or for any other model a `band` of its
    probabilities with about a tenth of the rows. Lines are ordered by the model's own `risk`, and
    never by these rows' outcomes. Every column counts `pos_label`, whatever a rule predicts.

    Args:
        model: Any fitted classifier with probabilities, a `Tree`, a `RuleSet` or a `Scorecard`.
        X: The rows.
        y: Their true classes. For follow-up times, a rate is Kaplan–Meier's by the horizon, the
            shares have weights for censoring, and each line also has the rows still `at_risk`.
        pos_label: The event. By default the model's own positive class, or 1 or True, or else the
            rarest class.
        prevalence: The event's share in the population, if the rows were sampled by outcome. All
            but the counts, the sensitivity and the specificity are corrected to it. By default a
            scorecard's own.
        bands: The number of bands of about equal size, or the upper end of each but the last: in a
            scorecard's points, or else in risk. A scaled card has ten by default.
        groups: Each row's patient or account, or the name of such a column of `X`. The intervals
            then treat patients or accounts, and not rows, as independent.
        sample_weight: Each row's weight, or the name of such a column. Whole ones are numbers of
            rows. Others are sampling weights, of any scale.

    Returns:
        For each line its `risk`, `rows`, `events`, `event_rate` and `observed_over_expected` with
        95% intervals, and `lift` over the rate of all rows. Then, for flagging it and all lines
        above: the share `flagged`, `sensitivity`, `specificity`, and the predictive values `ppv`
        and `npv`. The name of the columns says which class is the event, and so does
        `attrs["pos_label"]`. Without a prevalence, `attrs["observed_over_expected"]` is the ratio
        for all rows, with the ends of its interval.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 25, 30, 60, 70]}, ["no", "no", "no", "yes", "yes"]
        >>> table = rt.risk_table(rt.TreeClassifier().fit(X, y), X, y)
        >>> table[["conditions", "rows", "events", "lift", "sensitivity"]]
        event: yes           conditions  rows  events  lift  sensitivity
        0                      age > 40     2       2   2.5          1.0
        1           age ≤ 40 or missing     3       0   0.0          1.0

    References:
        King and Zeng, "Logistic regression in rare events data", 2001, for the correction.
    """
    check_option("prevalence", prevalence, UNSET | PROPER_FRACTION)
    if as_table(X).shape[0] == 0:
        raise RuletreeError("There are no rows for a risk table.")
    check_option("bands", bands, _BANDS_OPTION)
    X, outcomes, *_ = rows = MeasuredRows.of(X, y, groups, sample_weight, model)
    adapter, design = adapt(model, X, outcomes), rows.design
    if not (adapter.target.classes or isinstance(adapter.target, FollowUp)):
        raise RuletreeError(
            "A risk table needs a model of classes or follow-up times, not numbers."
        )
    event = adapter.target.choose_pos_label(pos_label, outcomes)
    answers = adapter.answer(X)
    measurement = measure_answers(adapter, answers, outcomes, design, event)
    card = adapter.predictor
    places = places_of(card, card.encode(X)) if isinstance(card, Card) else answers.deciding_rules
    if isinstance(measurement, FollowUpMeasurement):
        if prevalence is not None:
            raise RuletreeError("prevalence applies only to a model that predicts classes.")
        return tabulate_survival(card, measurement, places, bands)
    return tabulate_risks(adapter, cast(ClassMeasurement, measurement), places, prevalence, bands)


def places_of(card: Card, rows: Rows) -> np.ndarray:
    """Return each row's total, or NaN if a knock-out decides it."""
    totals = card.totals(rows)
    return np.where(card.knockout_numbers(rows), np.nan, totals) if card.knockouts else totals


def tabulate_risks(
    adapter: Adapter,
    measurement: ClassMeasurement,
    places: np.ndarray | None,
    prevalence: float | None = None,
    bands: Bands = None,
) -> pd.DataFrame:
    """Make the risk table. `places` has each row's total or deciding rule, or is None for bands."""
    risks, is_event, event = measurement.risks, measurement.is_positive, measurement.pos_label
    if risks is None or event is None:
        raise RuletreeError("A risk table needs a model with predict_proba.")
    model = adapter.predictor
    table, line_of_row = _lines(model, risks, places, event, bands, measurement.design)
    by_line = positions_by_code(line_of_row, table.index.max() + 1)
    table["rows"] = [len(by_line[line]) for line in table.index]
    table["events"] = [int(is_event[by_line[line]].sum()) for line in table.index]
    rates = np.array([astuple(measurement.rate(is_event, by_line[line])) for line in table.index])
    order, table = table.index, table.reset_index(drop=True)

    own_prevalence = None
    if isinstance(model, Scorecard) and model.prevalence is not None:
        own_prevalence = model.prevalence if event == model.pos_label else 1 - model.prevalence
    prevalence = own_prevalence if prevalence is None else prevalence
    event_weight = 1.0
    if prevalence is not None:
        if is_event.all() or not is_event.any():
            raise RuletreeError("To correct to a prevalence, the rows need events and others.")
        event_weight = _odds(prevalence) / _odds(measurement.design.mean(is_event))
        rates = _reweighted(rates, event_weight)
        # Risks that were not corrected yet are taken to come from rows sampled like these.
        factor = _odds(prevalence) / _odds(own_prevalence or measurement.design.mean(is_event))
        table["risk"] = _reweighted(table["risk"].to_numpy(), factor)

    expected = table["risk"].where((table["risk"] > 0) & adapter.has_risks).to_numpy()
    _add_rates(table, rates, expected)
    weights = measurement.design.relative_weights(len(risks))
    events, others = (
        np.bincount(line_of_row, weights * own, len(by_line))[order]
        for own in (is_event, ~is_event)
    )
    table = table.assign(**_cumulative(rates[:, 0], events * event_weight, others))
    table.columns.name = f"event: {label_text(event)}"
    table.attrs = {"pos_label": event, "prevalence": prevalence}
    if prevalence is None and adapter.has_risks:
        ratio = observed_over_expected(is_event, risks, measurement.design)
        table.attrs["observed_over_expected"] = astuple(ratio)
    return table


def tabulate_survival(
    model: Predictor | None,
    measurement: FollowUpMeasurement,
    places: np.ndarray | None,
    bands: Bands = None,
) -> pd.DataFrame:
    """Make the risk table of a survival model."""
    table, line_of_row = _lines(
        model, measurement.predicted, places, None, bands, measurement.design
    )
    by_line = positions_by_code(line_of_row, table.index.max() + 1)
    by_line = [by_line[line] for line in table.index]
    curves = [measurement.curve(rows, np.array([0, measurement.horizon])) for rows in by_line]
    table = table.reset_index(drop=True).assign(
        rows=list(map(len, by_line)),
        events=[round(curve.events[-1]) for curve, _ in curves],
        at_risk=[round(curve.at_risk[-1]) for curve, _ in curves],
    )
    rates = np.array([astuple(curve.risk(effect)) for curve, effect in curves])
    _add_rates(table, rates, table["risk"].where(table["risk"] > 0).to_numpy())
    cases, controls = (
        np.array([own[rows].sum() for rows in by_line]) for own in measurement.case_weights
    )
    table = table.assign(**_cumulative(rates[:, 0], cases, controls))
    table.columns.name = f"event by {label_text(measurement.horizon)}"
    ratio = measurement.evaluation.estimate("observed_over_expected")
    table.attrs = {"horizon": measurement.horizon, "observed_over_expected": astuple(ratio)}
    return table


def _add_rates(table: pd.DataFrame, rates: np.ndarray, expected: np.ndarray) -> None:
    for name, figures in (
        ("event_rate", rates),
        ("observed_over_expected", rates / expected[:, None]),
    ):
        table[[name, f"{name}_low", f"{name}_high"]] = figures


def _lines(
    model: Predictor | None,
    risks: np.ndarray,
    places: np.ndarray | None,
    event: Any,
    bands: Bands,
    design: SamplingDesign,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a table of rules, totals or bands by falling risk, and each row's label in it."""
    totals = places if isinstance(model, Card) else None
    is_score = totals is not None and isinstance(model, Card) and (model.base or model.knockouts)
    if bands is not None or is_score or places is None:
        return _bands(risks, totals, bands, design)
    if isinstance(model, Card):
        totals, line_of_row = np.unique(places, return_inverse=True)
        table = pd.DataFrame(
            {"total": totals, "risk": pd.Series(risks).groupby(line_of_row).mean()}
        )
        # Several totals may have one stated risk, so the totals give the order.
        return table.sort_values("total", ascending=event != model.target.pos_label), line_of_row
    else:
        model = cast(DecidedByOneRule, model)
        rules, line_of_row = model.listed_rules, places
        table = pd.DataFrame(
            {
                "rule": model.rule_names,
                "conditions": [conjunction_text(rule.conditions) for rule in rules],
                "prediction": pd.Series([rule.prediction for rule in rules], dtype=object),
                "risk": model.as_rules().rule_outputs[:, model.target.output_index(event)],
            }
        )
        if model.has_disjoint_rules and len(rules) > 1:
            # A tree's last line is for any rows that a missing value spreads over several leaves.
            blended = pd.Series(risks[places == len(rules) - 1]).mean()
            table.loc[len(rules) - 1, ["prediction", "risk"]] = None, blended
            table = table.dropna(subset="risk")
    return table.sort_values("risk", ascending=False, kind="stable"), line_of_row


def _bands(
    risks: np.ndarray, totals: np.ndarray | None, bands: Bands, design: SamplingDesign
) -> tuple[pd.DataFrame, np.ndarray]:
    """Band the totals, or else the risks. Knocked-out rows, with NaN for a total, stand apart."""
    values = risks if totals is None else totals
    known = values[is_known := ~np.isnan(values)]
    if bands is not None and np.ndim(bands):
        bins = np.searchsorted(np.asarray(bands), known)
        if len(known) and np.ptp(bins) == 0:
            what = "risks" if totals is None else "totals"
            warn(f"All rows are in one band: their {what} are {known.min():g} to {known.max():g}.")
    else:
        distinct, bins = np.unique(known, return_inverse=True)
        if len(distinct) > (count := cast(int, bands or _N_BANDS)):
            bins = equal_bins(known, count)
    line_of_row = np.full(len(values), -1)
    line_of_row[is_known] = bins
    line_of_row = np.unique(line_of_row, return_inverse=True)[1]
    lines = []
    for rows in positions_by_code(line_of_row, line_of_row.max() + 1):
        ends = (
            format(end, ".1%" if totals is None else ".0f")
            for end in (values[rows].min(), values[rows].max())
        )
        name = " to ".join(dict.fromkeys(ends)) if is_known[rows[0]] else "knocked out"
        lines.append(
            {"band": name, "risk": design[rows].mean(risks[rows]), "left": is_known[rows[0]]}
        )
    table = pd.DataFrame(lines).sort_values(
        ["left", "risk"], ascending=[True, False], kind="stable"
    )
    return table.drop(columns="left"), line_of_row


def _odds(share: float) -> float:
    return share / (1 - share)


def _reweighted(shares: np.ndarray, event_weight: float) -> np.ndarray:
    """Return the event rates that result if each event counts as `event_weight` rows."""
    return shares * event_weight / (shares * event_weight + 1 - shares)


def _cumulative(rates: np.ndarray, events: np.ndarray, others: np.ndarray) -> dict[str, np.ndarray]:
    """Compute each table line's lift, and the metrics for flagging that line and all above."""
    found, false_alarms = np.cumsum(events), np.cumsum(others)
    all_events = found[-1]
    all_others = false_alarms[-1]
    cleared = all_others - false_alarms
    with np.errstate(invalid="ignore", divide="ignore"):  # A share of no rows is NaN.
        return {
            "lift": rates / (all_events / (all_events + all_others)),
            "flagged": (found + false_alarms) / (all_events + all_others),
            "sensitivity": found / all_events,
            "specificity": cleared / all_others,
            "ppv": found / (found + false_alarms),
            "npv": cleared / (cleared + all_events - found),
        }
