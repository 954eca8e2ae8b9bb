"""The table that a credit committee or a clinician asks for: who is at what risk."""

from dataclasses import astuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError
from ruletree._base.intervals import observed_over_expected, rate
from ruletree._base.options import PROPER_FRACTION, UNSET, check_option
from ruletree._base.sampling_design import SamplingDesign
from ruletree._base.tables import Table, as_table
from ruletree._base.wording import Label, label_text
from ruletree.columns.rows import positions_by_code
from ruletree.data.per_row import as_targets
from ruletree.importers.adapter import Adapter, Answers, AnyModel, adapt
from ruletree.measures.evaluate import class_codes
from ruletree.measures.row_groups import Groups, column_or_values, design_of, without_columns
from ruletree.model.core.condition import conjunction_text
from ruletree.model.sums.scorecard import Scorecard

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
    """Observed risks from the riskiest rows down. Pass rows that the model has not seen.

    A line is a `rule` or a leaf, a scorecard's `total`, or for any other model a `band` of its
    probabilities with about a tenth of the rows. Lines are ordered by the model's own `risk`, and
    never by these rows' outcomes. Every column counts `pos_label`, whatever a rule predicts.

    Args:
        model: Any fitted classifier with probabilities, a `Tree`, a `RuleSet` or a `Scorecard`.
        X: The rows.
        y: Their true classes.
        pos_label: The event. By default the model's own positive class, or 1 or True, or else the
            rarest class.
        prevalence: The event's share in the population, if the rows were sampled by outcome. All
            but the counts, the sensitivity and the specificity are corrected to it. By default a
            scorecard's own.
        groups: Each row's patient or account, or the name of such a column of `X`. The intervals
            then count those, and not rows.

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
    if not adapter.target.classes:
        raise RuletreeError("A risk table needs a model that predicts classes, and not numbers.")
    event = adapter.target.choose_pos_label(pos_label, outcomes)
    if event is None:
        raise RuletreeError("No label is a class of the model.")
    answers = adapter.answer(X)
    totals = adapter.predictor.total(X) if isinstance(adapter.predictor, Scorecard) else None
    return risk_lines(adapter, answers, outcomes, event, design, prevalence, totals)


def risk_lines(
    adapter: Adapter,
    answers: Answers,
    outcomes: pd.Series,
    event: Label,
    design: SamplingDesign,
    prevalence: float | None = None,
    totals: np.ndarray | None = None,
) -> pd.DataFrame:
    """By totals or deciding rules where the rows have them, and else by bands."""
    if answers.probabilities is None:
        raise RuletreeError("A risk table needs a model with predict_proba.")
    code = adapter.target.code(event)
    risks = answers.probabilities[:, code]
    is_event = class_codes(outcomes, adapter.target.classes)[1] == code
    if totals is not None:
        distinct, line_of_row = np.unique(totals, return_inverse=True)
        table = pd.DataFrame({"total": distinct, "risk": np.nan})
    elif answers.deciding_rules is not None:
        table = _rule_lines(adapter, code)
        line_of_row = answers.deciding_rules
    else:
        table, line_of_row = _bands(risks)
    table["rows"] = np.bincount(line_of_row, minlength=len(table))
    table["events"] = np.bincount(line_of_row[is_event], minlength=len(table))
    observed = [rate(is_event[at], design[at]) for at in positions_by_code(line_of_row, len(table))]
    mean_risks = pd.Series(risks).groupby(line_of_row).mean()
    table["risk"] = table["risk"].fillna(mean_risks)
    if "rule" in table:  # A tree's last line is for the rows that it blends, if there are any.
        table = table[(table["rows"] > 0) | table["risk"].notna()]
    card = adapter.scorecard
    if totals is not None and card is not None:  # Several totals may have one stated risk.
        table = table.sort_values("total", ascending=event != card.pos_label)
    else:
        table = table.sort_values("risk", ascending=False, kind="stable")
    rates = np.array([astuple(observed[line]) for line in table.index])
    table = table.reset_index(drop=True)

    own_prevalence = _own_prevalence(adapter, event)
    prevalence = own_prevalence if prevalence is None else prevalence
    event_weight = 1.0
    if prevalence is not None:
        if is_event.all() or not is_event.any():
            raise RuletreeError("To correct to a prevalence, the rows need events and others.")
        event_weight = _odds(prevalence) / _odds(float(is_event.mean()))
        # Risks that were not corrected yet are taken to come from rows sampled like these.
        factor = (
            event_weight if own_prevalence is None else _odds(prevalence) / _odds(own_prevalence)
        )
        table["risk"] = _reweighted(table["risk"].to_numpy(), factor)
        rates = _reweighted(rates, event_weight)
    expected = table["risk"].where((table["risk"] > 0) & adapter.has_risks).to_numpy()
    for name, figures in (
        ("event_rate", rates),
        ("observed_over_expected", rates / expected[:, None]),
    ):
        table[[name, f"{name}_low", f"{name}_high"]] = figures
    table = table.assign(**_cumulative(table, event_weight))
    table.columns.name = f"event: {label_text(event)}"
    table.attrs = {"pos_label": event, "prevalence": prevalence}
    if prevalence is None and adapter.has_risks:
        table.attrs["observed_over_expected"] = astuple(
            observed_over_expected(is_event, risks, design)
        )
    return table


def _rule_lines(adapter: Adapter, code: int) -> pd.DataFrame:
    model = adapter.readable
    assert model is not None
    rules = model.as_rules()
    table = pd.DataFrame(
        {
            "rule": model.rule_names,
            "conditions": [conjunction_text(rule.conditions) for rule in rules.with_default],
            "prediction": pd.Series([rule.prediction for rule in rules.with_default], dtype=object),
            "risk": rules.rule_outputs[:, code],
        }
    )
    if model.has_disjoint_rules and len(rules):  # The leaves leave nothing to a default.
        table.loc[len(rules), ["prediction", "risk"]] = None, np.nan
    return table


def _bands(risks: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """Rows with equal probabilities stay together."""
    distinct, position, counts = np.unique(risks, return_inverse=True, return_counts=True)
    bands = np.arange(len(distinct))
    if len(distinct) > _N_BANDS:
        middles = (np.cumsum(counts) - counts / 2) / len(risks)
        bands = np.unique((middles * _N_BANDS).astype(int), return_inverse=True)[1]
    names = []
    for band in range(bands.max() + 1):
        members = distinct[bands == band]
        names.append(" to ".join(dict.fromkeys([f"{members[0]:.1%}", f"{members[-1]:.1%}"])))
    return pd.DataFrame({"band": names, "risk": np.nan}), bands[position]


def _own_prevalence(adapter: Adapter, event: Label) -> float | None:
    card = adapter.predictor
    if not isinstance(card, Scorecard) or card.prevalence is None:
        return None
    return card.prevalence if event == card.pos_label else 1 - card.prevalence


def _odds(share: float) -> float:
    return share / (1 - share)


def _reweighted(shares: np.ndarray, event_weight: float) -> np.ndarray:
    """The shares of events, if each event counted as this many rows."""
    return shares * event_weight / (shares * event_weight + 1 - shares)


def _cumulative(table: pd.DataFrame, event_weight: float) -> dict[str, np.ndarray]:
    rows, events = table["rows"].to_numpy(), table["events"].to_numpy()
    found = np.cumsum(events) * event_weight
    false_alarms = np.cumsum(rows - events)
    all_events = found[-1]
    all_others = false_alarms[-1]
    cleared = all_others - false_alarms
    with np.errstate(invalid="ignore"):  # A share of no rows is NaN.
        return {
            "lift": table["event_rate"].to_numpy() / (all_events / (all_events + all_others)),
            "flagged": (found + false_alarms) / (all_events + all_others),
            "sensitivity": found / all_events,
            "specificity": cleared / all_others,
            "ppv": found / (found + false_alarms),
            "npv": cleared / (cleared + all_events - found),
        }
