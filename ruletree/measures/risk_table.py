"""`risk_table`: predicted and observed event rates by rule, scorecard total or risk band."""

from dataclasses import astuple
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError
from ruletree._base.intervals import observed_over_expected
from ruletree._base.options import PROPER_FRACTION, UNSET, check_option
from ruletree._base.tables import Table, as_table
from ruletree._base.wording import Label, label_text
from ruletree.columns.rows import positions_by_code
from ruletree.data.per_row import as_targets
from ruletree.importers.adapter import Adapter, AnyModel, adapt
from ruletree.measures.evaluate import measure_answers
from ruletree.measures.row_groups import Groups, column_or_values, design_of, without_columns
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


def risk_table(
    model: AnyModel,
    X: Table,
    y: ArrayLike,
    *,
    pos_label: Label | None = None,
    prevalence: float | None = None,
    groups: Groups = None,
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
        groups: Each row's patient or account, or the name of such a column of `X`. The intervals
            then treat patients or accounts, and not rows, as independent.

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
    design = design_of(column_or_values("groups", groups, X))
    X = without_columns(X, [groups], model)
    adapter = adapt(model, X, y)
    outcomes = as_targets(y, X)
    if not (adapter.target.classes or isinstance(adapter.target, FollowUp)):
        raise RuletreeError(
            "A risk table needs a model of classes or follow-up times, not numbers."
        )
    event = adapter.target.choose_pos_label(pos_label, outcomes)
    answers = adapter.answer(X)
    measurement = measure_answers(adapter, answers, outcomes, design, event)
    card = adapter.predictor
    places = card.total(X) if isinstance(card, Card) else answers.deciding_rules
    if isinstance(measurement, FollowUpMeasurement):
        if prevalence is not None:
            raise RuletreeError("prevalence applies only to a model that predicts classes.")
        return tabulate_survival(card, measurement, places)
    return tabulate_risks(adapter, cast(ClassMeasurement, measurement), places, prevalence)


def tabulate_risks(
    adapter: Adapter,
    measurement: ClassMeasurement,
    places: np.ndarray | None,
    prevalence: float | None = None,
) -> pd.DataFrame:
    """Make the risk table. `places` has each row's total or deciding rule, or is None for bands."""
    risks, is_event, event = measurement.risks, measurement.is_positive, measurement.pos_label
    if risks is None or event is None:
        raise RuletreeError("A risk table needs a model with predict_proba.")
    model = adapter.predictor
    table, line_of_row = _lines(model, risks, places, event)
    by_line = positions_by_code(line_of_row, table.index.max() + 1)
    table["rows"] = [len(by_line[line]) for line in table.index]
    table["events"] = [int(is_event[by_line[line]].sum()) for line in table.index]
    rates = np.array([astuple(measurement.rate(is_event, by_line[line])) for line in table.index])
    table = table.reset_index(drop=True)

    own_prevalence = None
    if isinstance(model, Scorecard) and model.prevalence is not None:
        own_prevalence = model.prevalence if event == model.pos_label else 1 - model.prevalence
    prevalence = own_prevalence if prevalence is None else prevalence
    event_weight = 1.0
    if prevalence is not None:
        if is_event.all() or not is_event.any():
            raise RuletreeError("To correct to a prevalence, the rows need events and others.")
        event_weight = _odds(prevalence) / _odds(float(is_event.mean()))
        rates = _reweighted(rates, event_weight)
        # Risks that were not corrected yet are taken to come from rows sampled like these.
        factor = _odds(prevalence) / _odds(own_prevalence or float(is_event.mean()))
        table["risk"] = _reweighted(table["risk"].to_numpy(), factor)

    expected = table["risk"].where((table["risk"] > 0) & adapter.has_risks).to_numpy()
    _add_rates(table, rates, expected)
    events, others = table["events"].to_numpy(), (table["rows"] - table["events"]).to_numpy()
    table = table.assign(**_cumulative(rates[:, 0], events * event_weight, others))
    table.columns.name = f"event: {label_text(event)}"
    table.attrs = {"pos_label": event, "prevalence": prevalence}
    if prevalence is None and adapter.has_risks:
        ratio = observed_over_expected(is_event, risks, measurement.design)
        table.attrs["observed_over_expected"] = astuple(ratio)
    return table


def tabulate_survival(
    model: Predictor | None, measurement: FollowUpMeasurement, places: np.ndarray | None
) -> pd.DataFrame:
    """Make the risk table of a survival model."""
    table, line_of_row = _lines(model, measurement.predicted, places, None)
    by_line = positions_by_code(line_of_row, table.index.max() + 1)
    by_line = [by_line[line] for line in table.index]
    curves = [measurement.curve(rows, np.array([0, measurement.horizon])) for rows in by_line]
    table = table.reset_index(drop=True).assign(
        rows=list(map(len, by_line)),
        events=[int(curve.events[-1]) for curve, _ in curves],
        at_risk=[int(curve.at_risk[-1]) for curve, _ in curves],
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
    model: Predictor | None, risks: np.ndarray, places: np.ndarray | None, event: Any
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a table of rules, totals or bands by falling risk, and each row's label in it."""
    if places is not None and isinstance(model, Card):
        totals, line_of_row = np.unique(places, return_inverse=True)
        table = pd.DataFrame(
            {"total": totals, "risk": pd.Series(risks).groupby(line_of_row).mean()}
        )
        # Several totals may have one stated risk, so the totals give the order.
        return table.sort_values("total", ascending=event != model.target.pos_label), line_of_row
    if places is not None and isinstance(model, DecidedByOneRule):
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
    else:
        distinct, line_of_row = np.unique(risks, return_inverse=True)
        if len(distinct) > _N_BANDS:
            line_of_row = equal_bins(risks, _N_BANDS)
        bands = pd.Series(risks).groupby(line_of_row)
        ends = zip(bands.min(), bands.max(), strict=True)
        names = [" to ".join(dict.fromkeys(f"{end:.1%}" for end in pair)) for pair in ends]
        table = pd.DataFrame({"band": names, "risk": bands.mean()})
    return table.sort_values("risk", ascending=False, kind="stable"), line_of_row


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
