"""An imported ensemble in SQL: a sum with a CASE for each tree."""

from functools import cached_property
from math import log

import numpy as np

from ruletree.export.sql_dialects import in_groups, sum_of
from ruletree.export.sql_writer import SqlWriter
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.trees.routing import NONE

_MAX_TREES_IN_ORDER = 250  # More are added in groups, which can change a double's last digit.
# PostgreSQL stops where a power of e, or the ratio of two, is too large or too small for a double.
_SAFE_EXPONENT = 350.0
_MAX_EXPONENT = log(np.finfo(np.float64).max)
_LEAST_EXPONENT = -745.0


class EnsembleWriter(SqlWriter[Ensemble]):
    @property
    def outputs(self) -> list[str]:
        score = ["score"] if self._model.link.n_scores == 1 else []
        return ["prediction", *self._probability_outputs, *score]

    def expression(self, output: str) -> str:
        if output == "score":
            return self._scores[0]
        if output == "prediction":
            return self._decision() if self._model.target.classes else self._linked(self._scores[0])
        if output == "probability":
            return self._probability_of(None)
        assert self._pos_label is not None
        return self._probability_of(self._model.target.code(self._pos_label))

    def _decision(self) -> str:
        link, dialect = self._model.link, self._dialect
        labels = [dialect.literal(label) for label in self._model.target.classes]
        if link.function == "logistic":
            score, code, least = self._scores[0], 1, link.cut_off
        elif link.vote_threshold is not None:
            code, least = link.vote_threshold
            score = self._scores[code]
        else:
            return dialect.looked_up(dialect.greatest(self._scores), self._scores, labels)
        test = f"{score} >= {dialect.literal(least)}"
        return f"CASE WHEN {test} THEN {labels[code]} ELSE {labels[1 - code]} END"

    def _probability_of(self, code: int | None) -> str:
        """Of a class, or with None of the predicted one."""
        link, dialect, scores = self._model.link, self._dialect, self._scores
        if code is None and not link.decides_likeliest:
            labels = [dialect.literal(label) for label in self._model.target.classes]
            first, second = map(self._probability_of, (0, 1))
            return f"CASE {self._decision()} WHEN {labels[0]} THEN {first} ELSE {second} END"
        if link.function == "logistic":
            sign = {None: "ABS", 0: "-", 1: ""}[code]
            return self._linked(f"({sign}({scores[0]}))")
        score = dialect.greatest(scores) if code is None else scores[code]
        if link.function == "identity":
            return score
        if self._largest_score <= _SAFE_EXPONENT:
            return f"EXP({score}) / {in_groups([f'EXP({own})' for own in scores], sum_of)}"
        # Each power is of a difference from that score, which a subquery spares writing each time.
        names = [self._free_name(f"score {index}") for index in range(len(scores) + 1)]
        columns = ", ".join(map("{} AS {}".format, [score, *scores], names))
        powers = [f"EXP({self._clamped(f'{name} - {names[0]}')})" for name in names[1:]]
        return (
            f"(SELECT 1 / {in_groups(powers, sum_of)} FROM ({dialect.one_row(columns)}) AS scores)"
        )

    def _linked(self, score: str) -> str:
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
        """The default ends change no probability by over 1e-300."""
        dialect = self._dialect
        negated = f"-{dialect.greatest([exponent, dialect.literal(low)])}"
        return f"-{dialect.greatest([negated, dialect.literal(-high)])}"

    @cached_property
    def _largest_score(self) -> float:
        """No raw score is further from 0."""
        model = self._model
        by_tree = np.maximum.reduceat(np.abs(model.values).max(axis=1), model.roots)
        by_score = np.bincount(model.first_scores, by_tree)
        return float(by_score.max() + np.abs(model.link.base_values).max()) / model.link.divisor

    @cached_property
    def _scores(self) -> list[str]:
        return [self._total(self._terms(index)) for index in range(self._model.link.n_scores)]

    def _terms(self, score: int) -> list[str]:
        model = self._model
        terms = [self._dialect.literal(model.link.base_values[score])]
        for root, first_score in zip(model.roots.tolist(), model.first_scores, strict=True):
            if 0 <= score - first_score < model.values.shape[1]:
                terms.append(self._case(root, model.values[:, score - first_score]))
        return terms

    def _total(self, terms: list[str]) -> str:
        link = self._model.link
        if link.adds_in_float32:
            total = self._dialect.as_double(self._dialect.float32_sum(terms, self._free_name))
        else:
            total = self._dialect.as_double(in_groups(terms, sum_of, _MAX_TREES_IN_ORDER))
        return total if link.divisor == 1 else f"({total} / {link.divisor})"

    def _case(self, node: int, values: np.ndarray) -> str:
        """The smaller branch is nested and the larger goes on, so even a deep tree nests little."""
        model = self._model
        cases = []
        while model.nodes["column"][node] != NONE:
            children = model.child(node, 0), model.child(node, 1)
            smaller = int(self._sizes[children[1]] < self._sizes[children[0]])
            cases.append(
                f"WHEN {self._takes(node, smaller)} THEN {self._case(children[smaller], values)}"
            )
            node = children[1 - smaller]
        value = self._dialect.literal(float(values[node]))
        return f"CASE {' '.join(cases)} ELSE {value} END" if cases else value

    def _takes(self, node: int, branch: int) -> str:
        model = self._model
        test = model.nodes[node]
        start = test["route_start"]
        if start != NONE and test["missing_branch"] == branch != model.routes[start - 1]:
            # No condition passes a missing value and fails an unknown one, but its opposite exists.
            opposite = self._conditions.passes(model.branch_condition(node, 1 - branch))
            return f"NOT COALESCE({opposite}, FALSE)"
        return self._conditions.passes(model.branch_condition(node, branch))

    @cached_property
    def _sizes(self) -> list[int]:
        """For each node, the nodes of its subtree."""
        sizes = [1] * len(self._model.nodes)
        for node, parent in reversed(list(enumerate(self._model.parents.tolist()))):
            if parent != NONE:
                sizes[parent] += sizes[node]
        return sizes
