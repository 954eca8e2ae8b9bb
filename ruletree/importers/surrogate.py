"""Surrogates: a rule list or a scorecard that is learnt from another model's answers."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.options import PROPER_FRACTION, UNSET, check_option, integer_from, one_of
from ruletree._base.tables import Table, capped, capped_table
from ruletree._base.threads import count_threads
from ruletree._base.wording import Label, exact_text, label_text, plural
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.data.inference import ColumnSelection
from ruletree.data.sampling import StratifiedSampler, nearby_rows
from ruletree.data.training import LabelledRows, learn_training
from ruletree.importers.adapter import Adapter, Answers, AnyModel, ForeignAdapter, foreign_target
from ruletree.learn.rules.search import SearchLearner
from ruletree.learn.rules.settings import SearchSettings
from ruletree.learn.scorecards.amounts import imitating_number_card
from ruletree.learn.scorecards.fitting import imitating_scorecard, total_counts
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.card import Card
from ruletree.outcomes.classes.cut_off import CutOff
from ruletree.outcomes.outcome import Outcome

N_QUERIES = 8000
_PRICE_PER_ROW = 0.0005  # The penalty for a condition. It is small, as answers hold no noise.

Oracle = Callable[[np.ndarray], np.ndarray]
"""A function that gives the real model's class code or number for each encoded row."""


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
) -> RuleSet | Card:
    """Learn a surrogate: rules that imitate a model in the columns of `X`.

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
        kind: "rules" for a list, or "scorecard" for a model of a number or of two classes. A card's
            risks follow the model's probabilities, and its cut-off the model's decisions.

    Returns:
        A `RuleSet` or a scorecard, whose `fidelity` says how closely it follows the model on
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
    is_card = kind == "scorecard"
    if not is_card and threshold is None and pos_label is not None:
        raise RuletreeError("pos_label applies only with threshold.")
    if is_card and max_rule_length == 1:
        raise RuletreeError("A scorecard may join two conditions, so max_rule_length cannot be 1.")
    # Even ruletree's own models are imitated from outside, in the columns of this table.
    names = None if feature_names is None else list(feature_names)
    columns: dict[str, Any] = {"categorical_features": categorical_features, "feature_names": names}
    adapter = ForeignAdapter(model, X, foreign_target(model, X), **columns)
    if is_card and (n_classes := len(adapter.target.classes)) not in (0, 2):
        found = plural(n_classes, "label")
        raise RuletreeError(f"A scorecard needs two classes, but this model predicts {found}.")
    answers = adapter.answer(X)
    cut_off = None
    if threshold is not None:
        cut_off = CutOff.chosen(threshold, pos_label, adapter.target, answers.probabilities)
    real = _real_rows(adapter, X, answers, cut_off, **columns)
    if X_test is None:
        is_test = StratifiedSampler(real).sample(np.random.default_rng(random_state), test_size) > 0
        real, test = real.take(np.flatnonzero(~is_test)), real.take(np.flatnonzero(is_test))
    else:  # The rules are yet to be learnt, so any column may get an "is not".
        rows = real.schema.encode(X_test, is_not_columns=range(len(real.schema.columns)))
        test = _unweighted(real.schema, real.target, rows, adapter.answer(X_test).decide(cut_off))
    if not len(test) or not len(real):
        raise RuletreeError("There are too few rows to learn from and to measure fidelity on.")

    oracle = partial(adapter.decide_encoded, cut_off=cut_off)
    seen = real.schema, real.target, real.rows, real.y
    if is_card:
        random = np.random.default_rng(random_state)
        training = _queried(oracle, _unweighted(*seen), n_queries, random)
        blind = _without_ids(training, real.id_columns)
        if not real.target.classes:
            return imitating_number_card(blind, test, max_rules)
        # The class is chosen as it is for a threshold, whose value makes no difference to that.
        positive = CutOff.chosen(0.5, pos_label, real.target, _class_shares(answers)).positive
        asked = Answers(training.y, adapter.probabilities_encoded(training.rows.values))
        card = imitating_scorecard(blind, _class_shares(asked)[:, positive], positive, max_rules)
        return replace(card, fidelity_counts=total_counts(card, test))
    sizes: dict[str, Any] = {"max_rules": max_rules, "max_rule_length": max_rule_length}
    rules = imitate(oracle, *seen, n_queries=n_queries, seed=random_state, **sizes)
    tallies = (real.target.fidelity_tally(test.y[own]) for own in rules.rows_by_rule(test.rows))
    return replace(rules, fidelity_tallies=tuple(map(tuple, tallies)))


def _real_rows(
    adapter: Adapter, X: Table, answers: Answers, cut_off: CutOff | None, **columns: Any
) -> LabelledRows:
    """Encode the real rows, with the model's decisions as their outcomes."""
    target, imitated = adapter.target, adapter.name
    if cut_off is not None:
        event = label_text(target.classes[cut_off.positive])
        imitated += f", cut at P({event}) ≥ {exact_text(cut_off.threshold)}"
    target = replace(target, name="prediction", imitates=imitated)
    y = answers.decide(cut_off)
    real = learn_training(capped_table(X), y, kind=type(target), **columns)
    if len(real.target.classes) == 1:
        message = (
            f"The model gives {target.classes[y[0]]!r} to every row, so rules that imitate it "
            "say nothing, however high their fidelity."
        )
        advice = " Pass threshold= to imitate its decisions at another probability."
        warn(message if answers.probabilities is None else message + advice)
    schema = replace(real.schema, allows_infinity=True)
    return replace(real, schema=schema, target=target, rows=schema.encode(X), y=y)


def _without_ids(training: LabelledRows, id_columns: list[int]) -> LabelledRows:
    """Blank the ids. The extra rows repeat their values, so a learner would not see them as ids."""
    if not id_columns:
        return training
    values = training.rows.values.copy()
    values[:, id_columns] = np.nan
    return replace(training, rows=Rows(values))


def _class_shares(answers: Answers) -> np.ndarray:
    """Return the probabilities of two classes, or 0 and 1 for a model that gives none."""
    shares = answers.probabilities
    return np.eye(2)[answers.predictions] if shares is None else shares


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
    n_trees: int = SearchSettings.n_estimators,
    seed: int = 0,
) -> RuleSet:
    """Learn a rule list from a model's `answers` on real rows, and on extra rows near them.

    The rules test no ids, and only the given `columns`, if any are given.
    """
    random = np.random.default_rng(seed)
    real = _unweighted(schema, target, rows, answers)
    training = _queried(oracle, real, n_queries, random)
    left_out = set(real.id_columns)
    if columns is not None:
        left_out |= set(range(len(schema.columns))) - set(columns)
    settings = SearchSettings(
        max_rules=max_rules,
        max_rule_length=max_rule_length,
        condition_price=_PRICE_PER_ROW * len(training),
        left_out=frozenset(left_out),
        n_estimators=n_trees,
    )
    return SearchLearner(training, settings, random, count_threads(None), guided=False).rules()


def _queried(
    oracle: Oracle, real: LabelledRows, n_queries: int, random: np.random.Generator
) -> LabelledRows:
    """Add extra rows near the real ones, and label them with the model's answers."""
    values, answers = real.rows.values, real.y
    if n_queries and not real.rows.is_sparse:
        one_class = np.zeros(len(real), int)
        ordered = values[real.order]
        extra = nearby_rows(ordered, real.weights, one_class, n_queries, random, real.column_ranks)
        values, answers = np.vstack([values, extra]), np.append(answers, oracle(extra))
    is_valid = real.target.are_valid(answers)  # A function may give a class that no real row got.
    values, answers = values[is_valid], answers[is_valid]
    rows = Rows(values if real.rows.is_sparse else capped(values))
    return _unweighted(real.schema, real.target.with_digits_for(answers), rows, answers)


def _unweighted(schema: Schema, target: Outcome, rows: Rows, y: np.ndarray) -> LabelledRows:
    return LabelledRows(schema, target, rows, y, np.ones(len(y)), np.ones(len(target.classes)))
