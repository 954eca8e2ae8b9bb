"""Surrogates: rules that imitate another model."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

import numpy as np

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.options import PROPER_FRACTION, UNSET, check_option, integer_from, one_of
from ruletree._base.tables import Table, capped, capped_table
from ruletree._base.threads import count_threads
from ruletree._base.wording import Label, exact_text, label_text, plural
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.data.identifiers import is_id
from ruletree.data.inference import ColumnSelection
from ruletree.data.sampling import StratifiedSampler, nearby_rows
from ruletree.data.training import LabelledRows, learn_training
from ruletree.importers.adapter import (
    Adapter,
    Answers,
    AnyModel,
    ForeignAdapter,
    foreign_target,
)
from ruletree.importers.cut_off import CutOff
from ruletree.learn.rules.search.learner import SearchLearner
from ruletree.learn.rules.settings import SearchSettings
from ruletree.learn.scorecards.counting import total_counts
from ruletree.learn.scorecards.fitting import imitating_scorecard
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.scorecard import Scorecard
from ruletree.outcomes.kinds import outcome_of
from ruletree.outcomes.outcome import Outcome

N_QUERIES = 8000
_PRICE_PER_ROW = 0.0005  # The model's answers hold no noise, so only the reader's patience counts.

Oracle = Callable[[np.ndarray], np.ndarray]
"""From encoded rows to the real model's class codes or numbers."""


def extract_rules(
    model: AnyModel,
    X: Table,
    *,
    max_rules: int = 10,
    max_rule_length: int | None = None,
    X_test: Table = None,
    test_size: float = 0.25,
    n_queries: int = N_QUERIES,
    categorical_features: ColumnSelection | None = None,
    feature_names: Iterable[object] | None = None,
    random_state: int = 0,
    threshold: float | None = None,
    pos_label: Label | None = None,
    kind: str = "rules",
) -> RuleSet | Scorecard:
    """A surrogate: rules that imitate a model in the columns of `X`.

    Args:
        model: A fitted classifier, regressor or `Pipeline`, or a function from a table to one
            prediction for each row. A function's numbers count as classes if they are at most 20
            whole ones.
        X: Real rows, as the model takes them.
        max_rules: At most this many rules, and the default. A scorecard has at most this many
            conditions in all.
        max_rule_length: At most this many conditions in a rule.
        X_test: Other real rows to measure fidelity on. Without them, some of `X` are held out.
        test_size: The share of `X` to hold out.
        n_queries: How many extra rows to make and ask the model about. Each is a real row with
            some of its values taken from another. None are made for a sparse matrix.
        categorical_features: Columns of numbers that are really categories.
        feature_names: Names for the columns of an array or a sparse matrix.
        random_state: Seeds the held-out rows, the extra rows and the search.
        threshold: Imitate the decision that gives `pos_label` from this probability on, in place
            of the model's own.
        pos_label: The class of `threshold`, and of a scorecard's risk. By default 1 or True, or
            else the class that the model finds least likely on average. The text says which.
        kind: "rules" for a list, or for a model of two classes "scorecard". Its risks follow the
            model's probabilities, and its cut-off the model's decisions.

    Returns:
        A `RuleSet` or a `Scorecard`, whose `fidelity` says how closely it follows the model on
        held-out rows.

    Examples:
        >>> import pandas as pd
        >>> import ruletree as rt
        >>> X = pd.DataFrame({"age": [20, 30, 40, 50, 60, 70] * 10})
        >>> rules = rt.extract_rules(lambda table: table["age"] > 45, X)
        >>> len(rules), rules.fidelity.overall
        (1, 1.0)

    References:
        Learning from a model's answers on extra rows is the idea of Craven and Shavlik,
        "Extracting tree-structured representations of trained networks", 1995.
    """
    check_option("max_rules", max_rules, integer_from(0))
    check_option("max_rule_length", max_rule_length, UNSET | integer_from(1))
    check_option("test_size", test_size, PROPER_FRACTION)
    check_option("n_queries", n_queries, integer_from(0))
    check_option("threshold", threshold, UNSET | PROPER_FRACTION)
    check_option("kind", kind, one_of("rules", "scorecard"))
    if kind == "rules" and threshold is None and pos_label is not None:
        raise RuletreeError("pos_label applies only with threshold.")
    if kind == "scorecard" and max_rule_length == 1:
        raise RuletreeError("A scorecard may join two conditions, so max_rule_length cannot be 1.")
    # Even ruletree's own models are imitated from outside, in the columns of this table.
    adapter = ForeignAdapter(
        model,
        X,
        foreign_target(model, X),
        categorical_features=categorical_features,
        feature_names=feature_names,
    )
    answers = adapter.answer(X)
    target = outcome_of(
        "prediction",
        adapter.target.classes,
        imitates=adapter.name,
        pos_label=adapter.target.pos_label,
    )
    if kind == "scorecard" and len(target.classes) != 2:
        found = plural(len(target.classes), "label") if target.classes else "a number"
        raise RuletreeError(f"A scorecard needs two classes, but this model predicts {found}.")
    cut_off = None
    if threshold is not None:
        cut_off = CutOff.chosen(threshold, pos_label, target, answers.probabilities)
        event = label_text(target.classes[cut_off.positive])
        imitated = f"{adapter.name}, cut at P({event}) ≥ {exact_text(threshold)}"
        target = replace(target, imitates=imitated)

    def decisions(answers: Answers) -> np.ndarray:
        return answers.predictions if cut_off is None else cut_off.decide(answers.probabilities)

    def oracle(values: np.ndarray) -> np.ndarray:
        if cut_off is None:
            return adapter.predict_encoded(values)
        return cut_off.decide(adapter.probabilities_encoded(values))

    real = learn_training(
        capped_table(X),
        decisions(answers),
        numeric_target=not target.classes,
        categorical_features=categorical_features,
        feature_names=feature_names,
    )
    schema = replace(real.schema, allows_infinity=True)
    real = replace(real, schema=schema, target=target, rows=schema.encode(X), y=decisions(answers))
    if target.classes and np.ptp(real.y) == 0:
        _warn_of_one_class(target.classes[real.y[0]], answers)

    if X_test is None:
        random = np.random.default_rng(random_state)
        is_held_out = StratifiedSampler(real).sample(random, test_size) > 0
        test = real.take(np.flatnonzero(is_held_out))
        real = real.take(np.flatnonzero(~is_held_out))
    else:
        # The rules are yet to be learnt, so any column may get an "is not".
        test_rows = schema.encode(X_test, is_not_columns=range(len(schema.columns)))
        test = replace(real, rows=test_rows, y=decisions(adapter.answer(X_test)))
    if not len(test) or not len(real):
        raise RuletreeError("There are too few rows both to learn from and to measure fidelity on.")

    if kind == "scorecard":
        random = np.random.default_rng(random_state)
        training = _queried(oracle, real.schema, target, real.rows, real.y, n_queries, random)
        positive = CutOff.chosen(0.5, pos_label, target, _probabilities(answers)).positive
        card = _imitating_card(adapter, training, real.rows, positive, max_rules)
        return replace(card, fidelity_counts=total_counts(card, test))
    rules = imitate(
        oracle,
        real.schema,
        target,
        real.rows,
        real.y,
        n_queries=n_queries,
        max_rules=max_rules,
        max_rule_length=max_rule_length,
        seed=random_state,
    )
    return replace(rules, fidelity_tallies=_fidelity_tallies(rules, test))


def _warn_of_one_class(label: Label, answers: Answers) -> None:
    message = (
        f"The model gives {label!r} to every row, so rules that imitate it say nothing, however "
        "high their fidelity."
    )
    if answers.probabilities is not None:
        message += " Pass threshold= to imitate its decisions at another probability."
    warn(message)


def imitate(
    oracle: Oracle,
    schema: Schema,
    target: Outcome,
    rows: Rows,
    answers: np.ndarray,
    *,
    columns: Collection[int] | None = None,
    n_queries: int = N_QUERIES,
    max_rules: int = 10,
    max_rule_length: int | None = None,
    seed: int = 0,
) -> RuleSet:
    """Learn from the model's `answers` on the real rows, and from extra rows near them."""
    random = np.random.default_rng(seed)
    training = _queried(oracle, schema, target, rows, answers, n_queries, random)
    settings = SearchSettings(
        max_rules=max_rules,
        max_rule_length=max_rule_length,
        condition_price=_PRICE_PER_ROW * len(training),
        left_out=_left_out_columns(schema, rows, columns),
    )
    return SearchLearner(training, settings, random, count_threads(None), guided=False).rules()


def _queried(
    oracle: Oracle,
    schema: Schema,
    target: Outcome,
    rows: Rows,
    answers: np.ndarray,
    n_queries: int,
    random: np.random.Generator,
) -> LabelledRows:
    """The real rows and the extra ones, labelled with the model's answers."""
    values = rows.values
    if n_queries and not rows.is_sparse:
        ones = np.ones(len(rows))
        real = LabelledRows(schema, target, rows, answers, ones, np.ones(len(target.classes)))
        one_class = np.zeros(len(rows), int)
        extra = nearby_rows(
            values[real.order], ones, one_class, n_queries, random, real.column_ranks
        )
        values = np.vstack([values, extra])
        answers = np.append(answers, oracle(extra))
    if target.classes:  # A function may have more classes than the real rows showed.
        is_known = answers >= 0
        values = values[is_known]
        answers = answers[is_known]
    return LabelledRows(
        schema,
        target.with_digits_for(answers),
        Rows(values if rows.is_sparse else capped(values)),
        answers,
        weights=np.ones(len(answers)),
        class_weights=np.ones(len(target.classes)),
    )


def _probabilities(answers: Answers) -> np.ndarray:
    """Of two classes. A model that gives none is taken to be sure."""
    return (
        np.eye(2)[answers.predictions] if answers.probabilities is None else answers.probabilities
    )


def _imitating_card(
    adapter: Adapter, training: LabelledRows, real_rows: Rows, positive: int, max_conditions: int
) -> Scorecard:
    values = training.rows.values
    risks = _probabilities(Answers(training.y, adapter.probabilities_encoded(values)))[:, positive]
    # The extra rows repeat an id's values, so the learner would not know it for one.
    if ids := _left_out_columns(training.schema, real_rows, None):
        values = values.copy()
        values[:, list(ids)] = np.nan
    return imitating_scorecard(
        replace(training, rows=Rows(values)), risks, positive, max_conditions
    )


def _left_out_columns(schema: Schema, rows: Rows, usable: Collection[int] | None) -> frozenset[int]:
    if rows.is_sparse:
        return frozenset()
    return frozenset(
        position
        for position, column in enumerate(schema.columns)
        if (usable is not None and position not in usable) or is_id(column, rows.column(position))
    )


def _fidelity_tallies(rules: RuleSet, test: LabelledRows) -> tuple[tuple[float, ...], ...]:
    """What `Fidelity` is worked out from: the model's answers on the rows of each rule."""
    deciding_rules = rules.deciding_rules(test.rows)
    tallies: list[np.ndarray] = []
    for index in range(len(rules) + 1):
        answers = test.y[deciding_rules == index]
        if rules.target.classes:
            tallies.append(np.bincount(answers, minlength=len(rules.target.classes)))
        elif len(answers):
            tallies.append(np.array([len(answers), answers.mean(), answers.var()]))
        else:
            tallies.append(np.zeros(3))
    return tuple(map(tuple, np.array(tallies, float).tolist()))
