"""The SQL for an imported ensemble's or linear model's scores, and for its link."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from itertools import pairwise
from math import inf, log
from typing import Any

import numpy as np

from ruletree._base.wording import Label
from ruletree.columns.column import Column
from ruletree.export.exportable import free_name, leaves_below
from ruletree.export.sql_conditions import ConditionWriter, Outputs
from ruletree.export.sql_dialects import in_groups, sum_of
from ruletree.model.core.condition import Condition
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.imported import ImportedModel
from ruletree.model.sums.linear import MISSING, UNKNOWN, LinearModel, LinearTerm
from ruletree.model.sums.sum import Calibration
from ruletree.model.trees.routing import NONE

_MAX_TREES_IN_ORDER = 250  # More are added in groups, which can change a double's last digit.
# PostgreSQL stops where a power of e, or the ratio of two, is too large or too small for a double.
_SAFE_EXPONENT = 350.0
_MAX_EXPONENT = log(np.finfo(np.float64).max)
_LEAST_EXPONENT = -745.0


class _ImportWriter(ABC):
    """A writer of SQL for an imported model's raw scores, probabilities and predicted class."""

    _largest_score = inf
    """A bound on how far from 0 any raw score can be."""

    def __init__(self, model: Any, conditions: ConditionWriter) -> None:
        self._model = model
        self._conditions = conditions
        self._dialect = conditions.dialect
        self._labels = list(map(self._dialect.literal, model.target.classes))

    @classmethod
    def outputs(
        cls, model: ImportedModel, conditions: ConditionWriter, pos_label: Label | None
    ) -> Outputs:
        """Return the SQL writers of the model's outputs."""
        writer = cls(model, conditions)
        outputs: Outputs = {"prediction": lambda: writer.linked(writer.scores[0])}
        if model.target.has_probabilities:
            of_prediction = partial(writer.probability, None)
            outputs = {"prediction": writer.decision, "probability": of_prediction}
        if pos_label is not None:
            code = model.target.code(pos_label)
            outputs["positive_probability"] = partial(writer.probability, code)
        if model.link.n_scores == 1:
            outputs["score"] = lambda: writer.scores[0]
        return {name: partial(writer.if_taken, write) for name, write in outputs.items()}

    def if_taken(self, write: Callable[[], str]) -> str:
        """Write an output, which is NULL for a row that the model refuses."""
        return write()

    @cached_property
    def scores(self) -> list[str]:
        """The expression of each raw score."""
        return list(map(self._score, range(self._model.link.n_scores)))

    @abstractmethod
    def _score(self, score: int) -> str: ...

    def decision(self) -> str:
        """Write the SQL for the predicted class."""
        link, dialect, labels = self._model.link, self._dialect, self._labels
        if link.function == "logistic":
            score, code, least = self.scores[0], 1, link.cut_off
        elif link.vote_threshold is not None:
            code, least = link.vote_threshold
            score = self.scores[code]
        else:
            return dialect.looked_up(dialect.greatest(self.scores), self.scores, labels)
        test = f"{score} >= {dialect.literal(least)}"
        return f"CASE WHEN {test} THEN {labels[code]} ELSE {labels[1 - code]} END"

    def probability(self, code: int | None) -> str:
        """Write the probability of the class with this code, or with None of the predicted one."""
        link, dialect, scores = self._model.link, self._dialect, self.scores
        if code is None and (link.calibration or not link.decides_likeliest):
            first, second = map(self.probability, (0, 1))
            return f"CASE {self.decision()} WHEN {self._labels[0]} THEN {first} ELSE {second} END"
        if link.calibration is not None:
            second = self._calibrated(link.calibration)
            return second if code else f"(1 - {second})"
        if link.function == "logistic":
            sign = {None: "ABS", 0: "-", 1: ""}[code]
            return self.linked(f"({sign}({scores[0]}))")
        score = dialect.greatest(scores) if code is None else scores[code]
        if link.function == "identity":
            return score
        if self._largest_score <= _SAFE_EXPONENT:
            return f"EXP({score}) / {in_groups([f'EXP({own})' for own in scores], sum_of)}"
        # To avoid overflow, exponents are differences from `score`. A subquery names each score.
        names = [self._free_name(f"score {index}") for index in range(len(scores) + 1)]
        columns = ", ".join(map("{} AS {}".format, [score, *scores], names))
        powers = [f"EXP({self._clamped(f'{name} - {names[0]}')})" for name in names[1:]]
        subquery = dialect.one_row.format(columns)
        return f"(SELECT 1 / {in_groups(powers, sum_of)} FROM ({subquery}) AS scores)"

    def _calibrated(self, curve: Calibration) -> str:
        """Write the calibrated probability of the second class."""
        literal, name = self._dialect.literal, self._free_name("response")
        response = self.linked(self.scores[0]) if curve.of_probability else self.scores[0]
        if curve.knots:
            cases = [f"WHEN {name} <= {literal(x)} THEN {literal(y)}" for x, y in curve.knots[:1]]
            for (low, at_low), (high, at_high) in pairwise(curve.knots):
                rise = (
                    f" + {literal((at_high - at_low) / (high - low))} * ({name} - ({literal(low)}))"
                )
                value = literal(at_low) + rise * (at_high > at_low)
                cases.append(f"WHEN {name} <= {literal(high)} THEN {value}")
            value = "\n".join(["CASE", *cases, f"ELSE {literal(curve.knots[-1][1])} END"])
        else:
            exponent = f"{literal(-curve.slope)} * {name} + {literal(-curve.intercept)}"
            value = f"1 / (1 + EXP({self._clamped(exponent)}))"
        subquery = self._dialect.one_row.format(f"{response} AS {name}")
        return f"(SELECT {value} FROM ({subquery}) AS responses)"

    def linked(self, score: str) -> str:
        """Write SQL that turns a raw score into an output: logistic, exponential or identity."""
        link, literal = self._model.link, self._dialect.literal
        is_safe = self._largest_score * link.steepness <= _SAFE_EXPONENT
        if link.function == "logistic":
            exponent = f"{literal(-link.steepness)} * {score}"
            return f"1 / (1 + EXP({exponent if is_safe else self._clamped(exponent)}))"
        if link.function == "identity":
            return score
        if is_safe:
            return f"EXP({score})"
        power = f"EXP({self._clamped(score, _LEAST_EXPONENT, _MAX_EXPONENT)})"
        is_beyond = f"{score} > {literal(_MAX_EXPONENT)}"
        return f"CASE WHEN {is_beyond} THEN {self._dialect.infinity} ELSE {power} END"

    def _clamped(self, exponent: str, low: float = -700.0, high: float = 700.0) -> str:
        """Write SQL that clips an exponent. The defaults change no probability by over 1e-300."""
        dialect = self._dialect
        negated = f"-{dialect.greatest([exponent, dialect.literal(low)])}"
        return f"-{dialect.greatest([negated, dialect.literal(-high)])}"

    def _free_name(self, wanted: str) -> str:
        """Quote a name for a subquery's column, which must not hide one of the table's."""
        return self._dialect.identifier(free_name(wanted, self._model.schema.positions))


class LinearWriter(_ImportWriter):
    """A writer of scores with a product or a CASE for each column."""

    _model: LinearModel

    @cached_property
    def _terms(self) -> list[tuple[Column, LinearTerm]]:
        return [(self._model.schema.columns[at], term) for at, term in self._model.terms.items()]

    def if_taken(self, write: Callable[[], str]) -> str:
        tests = []
        for column, term in self._terms:
            if not term.is_slope and term.refuses(UNKNOWN):
                known = self._conditions.passes(Condition(column.name, "in", column.categories))
                either = f"({known} OR {self._is_null(column)})"
                tests.append(known if term.refuses(MISSING) else either)
            elif term.refuses(MISSING):
                tests.append(f"NOT {self._is_null(column)}")
        if not tests:
            return write()
        all_taken = in_groups(tests, lambda group: f"({' AND '.join(group)})")
        return f"CASE WHEN {all_taken}\nTHEN {write()} END"

    def _is_null(self, column: Column) -> str:
        """Write a test for a missing value, which an unknown category does not pass."""
        if not column.has_categories:
            return self._conditions.passes(Condition(column.name, "is missing"))
        other = self._conditions.passes(Condition(column.name, "not in", column.categories))
        known = self._conditions.passes(Condition(column.name, "in", column.categories))
        return f"(NOT COALESCE({known} OR {other}, FALSE))"

    def _score(self, score: int) -> str:
        literal, passes = self._dialect.literal, self._conditions.passes
        terms = [literal(self._model.link.base_values[score])]
        for column, term in self._terms:
            *amounts, other, if_missing = map(
                literal, np.nan_to_num(term.amounts[:, score]).tolist()
            )
            if term.is_slope:
                other = f"{other} * {self._conditions.number(column.name)}"
            tests = [passes(Condition(column.name, "in", [own])) for own in column.categories]
            cases = [f"WHEN {test} THEN {own}" for test, own in zip(tests, amounts, strict=True)]
            if other != if_missing and not term.refuses(MISSING):
                cases.append(f"WHEN {self._is_null(column)} THEN {if_missing}")
            terms.append(f"CASE {' '.join(cases)} ELSE {other} END" if cases else other)
        return self._dialect.as_double(in_groups(terms, sum_of))


class EnsembleWriter(_ImportWriter):
    """A writer of scores with one CASE for each tree."""

    _model: Ensemble

    @cached_property
    def _n_leaves(self) -> list[int]:
        return leaves_below(self._model)

    @cached_property
    def _largest_score(self) -> float:  # type: ignore[override]
        model = self._model
        by_tree = np.maximum.reduceat(np.abs(model.values).max(axis=1), model.roots)
        by_score = np.bincount(model.first_scores, by_tree)
        return float(by_score.max() + np.abs(model.link.base_values).max()) / model.link.divisor

    def _score(self, score: int) -> str:
        model, link, dialect = self._model, self._model.link, self._dialect
        terms = [dialect.literal(link.base_values[score])]
        for root, first_score in zip(model.roots.tolist(), model.first_scores, strict=True):
            if 0 <= score - first_score < model.values.shape[1]:
                terms.append(self._case(root, model.values[:, score - first_score]))
        if link.adds_in_float32:
            total = dialect.as_double(dialect.float32_sum(terms, self._free_name))
        else:
            total = dialect.as_double(in_groups(terms, sum_of, _MAX_TREES_IN_ORDER))
        return total if link.divisor == 1 else f"({total} / {link.divisor})"

    def _case(self, node: int, values: np.ndarray) -> str:
        """Write a nested CASE for a subtree's leaf value. Only a split's smaller branch is nested.

        The larger one goes on in the same CASE, so a tree of n nodes nests at most log2(n) deep.
        """
        model = self._model
        cases = []
        while model.nodes["column"][node] != NONE:
            children = model.child(node, 0), model.child(node, 1)
            smaller = int(self._n_leaves[children[1]] < self._n_leaves[children[0]])
            test = self._takes(node, smaller)
            cases.append(f"WHEN {test} THEN {self._case(children[smaller], values)}")
            node = children[1 - smaller]
        value = self._dialect.literal(float(values[node]))
        return f"CASE {' '.join(cases)} ELSE {value} END" if cases else value

    def _takes(self, node: int, branch: int) -> str:
        """Write the test that a row takes this branch of a node."""
        model = self._model
        test = model.nodes[node]
        start = test["route_start"]
        if start != NONE and test["missing_branch"] == branch != model.routes[start - 1]:
            # No condition passes a missing value and fails an unknown one, but its opposite exists.
            opposite = self._conditions.passes(model.branch_condition(node, 1 - branch))
            return f"NOT COALESCE({opposite}, FALSE)"
        return self._conditions.passes(model.branch_condition(node, branch))
