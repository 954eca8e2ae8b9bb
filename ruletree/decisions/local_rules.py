"""One rule for one prediction of any model: a wide region around the row where it answers alike.

A beam search runs over the model's answers on real rows. Two thirds of them choose the rule, and
the rest measure it. Where few rows choose, mixtures of them help to place the cuts. The aim is that
of Ribeiro, Singh and Guestrin's anchors (2018), which sample rows far from the real ones.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError, quietly
from ruletree._base.intervals import Estimate, proportion
from ruletree._base.options import POSITIVE, UNSET, check_option, integer_from
from ruletree._base.output import FilePath, write_file
from ruletree._base.tables import Table
from ruletree._base.wording import Label, exact_text, label_text, plural
from ruletree.columns.hashing import column_ranks, row_hashes
from ruletree.columns.rows import Rows
from ruletree.data.sampling import nearby_rows
from ruletree.decisions.similar import adapter_for
from ruletree.importers.adapter import Adapter, AnyModel
from ruletree.importers.proving import Compared, prove
from ruletree.learn.additive.binning import round_threshold
from ruletree.learn.coverage import count_rows, to_bitset
from ruletree.model.core.condition import Condition, conjunction_text, cut_condition, phrases
from ruletree.model.core.form import Form
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.core.predictor import row_name
from ruletree.model.core.region import merge_conditions
from ruletree.model.core.rule import Rule
from ruletree.pages.numerals import Numerals
from ruletree.pages.page import Items, Lead, Page, TableBlock
from ruletree.pages.sources import MADE_BY

_PRECISION = 0.96  # More is not sought. On new rows it is a little lower.
_WIDTH_WORTH = 0.02  # The precision that twice the rows are worth.
_LENGTH_PRICE = 0.002
_QUANTILES = np.arange(1, 41) / 40
_MIN_CHOOSING_ROWS = 8000
_MAX_CHOOSING_ROWS = 20_000
_MAX_EXCLUDED_CATEGORIES = 10
_MISS_COSTS = np.array([0.25, 1, 3, 9, 19])  # The beam has the best rules at each cost of a miss.
_RULES_PER_COST = 2
_TOLERANCE = 0.5  # For a number, in standard deviations of the predictions.
_PROOF_SECONDS = 5


class _Search:
    """The reference rows, the model's answers on them, and the rows that pass each condition."""

    def __init__(self, adapter: Adapter, reference: Table) -> None:
        self.adapter, self._reference = adapter, reference
        rows = adapter.encode(reference)
        answers = adapter.answer(reference, rows).predictions
        ranks = column_ranks(rows, answers, np.ones(len(rows)), list(adapter.schema.positions))
        order = np.argsort(row_hashes(rows, answers, ranks=ranks))
        measuring, choosing = order[2::3], np.delete(order, slice(2, None, 3))[:_MAX_CHOOSING_ROWS]
        self.measuring_rows, self.measuring_answers = (
            Rows(rows.values[measuring]),
            answers[measuring],
        )
        real, self.answers = rows.values[choosing], answers[choosing]
        chosen = Rows(np.asfortranarray(real))
        self._real = to_bitset(np.ones(len(real), bool))
        inputs = sorted(adapter.inputs, key=ranks.__getitem__)
        self.conditions = [
            own for at in inputs for own in self._conditions_on(at, chosen.column(at))
        ]
        if (n_more := _MIN_CHOOSING_ROWS - len(real)) > 0:
            strata, random = adapter.target.strata(self.answers), np.random.default_rng(0)
            more = nearby_rows(real, np.ones(len(real)), strata, n_more, random, ranks)
            self.answers = np.append(self.answers, adapter.predict_encoded(more))
            chosen = Rows(np.asfortranarray(np.vstack([real, more])))
        self._everyone = to_bitset(np.ones(len(chosen), bool))
        bitsets = list(map(to_bitset, self.passing(chosen)))
        self._bitsets = np.array(bitsets, np.uint64).reshape(-1, len(self._everyone))

    def passing(self, rows: Rows) -> Iterator[np.ndarray]:
        """Yield, for each condition, a mask of the rows that pass it."""
        schema = self.adapter.schema
        for own in self.conditions:
            yield own.passes(rows.column(schema.positions[own.column]), schema[own.column])

    def _conditions_on(self, position: int, values: np.ndarray) -> Iterator[Condition]:
        schema, form = self.adapter.schema, self.adapter.form
        column, known = schema.columns[position], values[np.isfinite(values)]
        # A model's own conditions come first, since a rule that is made of them may be proved.
        own = [] if form is None else [c for c in form.conditions if c.column == column.name]
        yield from list(dict.fromkeys(own))[: 2 * len(_QUANTILES)]
        yield Condition(column.name, "is missing").suited_to(schema)
        distinct, counts = np.unique(known, return_counts=True)
        if column.is_categorical:
            commonest = [
                column.decode(code) for code in distinct[np.argsort(-counts, kind="stable")]
            ]
            yield from (Condition(column.name, "is", each) for each in commonest[: len(_QUANTILES)])
            excluded = commonest[:_MAX_EXCLUDED_CATEGORIES] if len(commonest) > 2 else []
            yield from (Condition(column.name, "is not", each) for each in excluded)
            return
        ends = np.arange(len(distinct))
        if len(distinct) > len(_QUANTILES):
            ends = np.unique(
                [0, *np.searchsorted(counts.cumsum(), (_QUANTILES - 0.0125) * len(known))]
            )
        cuts = set(map(round_threshold, distinct[ends[:-1]], distinct[ends[1:]]))
        thresholds = {c.threshold for c in own if c.is_bound}
        for cut in sorted({*cuts, *sorted(thresholds)[: len(_QUANTILES)]}):
            yield from (cut_condition(column, cut, above=above) for above in (False, True))

    def best_rule(self, usable: np.ndarray, agrees: np.ndarray, max_length: int) -> list[Condition]:
        """Return the rule that best combines precision, width and brevity.

        `usable` lists the conditions that the row passes, and `agrees` marks the choosing rows that
        get its answer.
        """
        if agrees.all() or not len(usable):
            return []
        # Where nearly all rows get this answer, a rule must still say something.
        needed = max(_PRECISION, 1 - (1 - agrees.mean()) / 3)
        bitsets, hit_bits = self._bitsets[usable], to_bitset(agrees)
        best: tuple[float, tuple[int, ...]] = -np.inf, ()

        def extended(stems: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
            """Try each condition on each stem, note the best rule, and return the next beam."""
            nonlocal best
            inside = np.array(
                [np.bitwise_and.reduce([self._everyone, *bitsets[list(stem)]]) for stem in stems]
            )
            sizes = np.array([count_rows(bitsets & own) for own in inside])
            hits = np.array([count_rows(bitsets & own) for own in inside & hit_bits])
            are_real = bitsets[:, : len(self._real)] & self._real
            n_real = np.array([count_rows(are_real & own[: len(self._real)]) for own in inside])
            is_new = sizes < count_rows(inside)[:, None]
            shares = (hits + 0.5) / (sizes + 1)
            bounds = shares - np.sqrt(shares * (1 - shares) / (sizes + 1))
            lengths = np.array([[len(stem) + 1] for stem in stems])
            worth = (
                np.minimum(bounds, needed)
                + _WIDTH_WORTH * np.log2(hits + 1)
                - _LENGTH_PRICE * lengths
                - 1 / (n_real + 1)  # A rule that hardly any real row matches cannot be measured.
            )

            def rules_by(scores: np.ndarray, count: int) -> list[tuple[int, ...]]:
                ranked = np.argsort(-np.where(is_new, scores, -np.inf), axis=None, kind="stable")
                places = zip(*np.unravel_index(ranked[:count], sizes.shape), strict=True)
                return [tuple(sorted((*stems[i], int(j)))) for i, j in places if is_new[i, j]]

            if (top := worth.max(where=is_new, initial=-np.inf)) > best[0]:
                best = top, rules_by(worth, 1)[0]
            gains = (hits - cost * (sizes - hits) for cost in _MISS_COSTS)
            by_gain = (
                rule
                for own in gains
                for rule in rules_by(np.where(hits, own, -1e18), _RULES_PER_COST)
            )
            return list(dict.fromkeys([*by_gain, *rules_by(bounds, _RULES_PER_COST)]))

        beam: list[tuple[int, ...]] = [()]
        for _ in range(max_length):
            beam = extended(beam) if beam else []
        before = None
        while best[1] and before != best:  # Exchange one condition at a time, while that helps.
            before, rule = best, best[1]
            extended([rule[:at] + rule[at + 1 :] for at in range(len(rule))])
        return [self.conditions[usable[at]] for at in best[1]]

    @cached_property
    def exact(self) -> Form | None:
        """The model in a form that claims can be proved of, if it has one."""
        return quietly(Compared.of, self.adapter.model, self._reference).exact


@dataclass(frozen=True, eq=False, repr=False)
class LocalRule:
    """A rule that holds one row, and within which the model nearly always answers as it does there.

    Attributes:
        conditions: The row passes them all.
        prediction: The model's answer for the row.
        prediction_range: For a number, the lowest and highest prediction that count as alike.
    """

    conditions: tuple[Condition, ...]
    prediction: Label
    prediction_range: tuple[float, float] | None
    _search: _Search
    _rows: Rows
    _row: int = field(default=0)

    def matches(self, X: Table) -> np.ndarray:
        """Return a mask of the rows of `X` that pass all the conditions."""
        return self._matches(self._search.adapter.encode(X))

    def _matches(self, rows: Rows) -> np.ndarray:
        return Rule(self.conditions, self.prediction).matches(rows, self._search.adapter.schema)

    @cached_property
    def _counts(self) -> tuple[int, int, int]:
        """Of the measuring rows: those that match and agree, those that match, and all."""
        search = self._search
        inside = search.measuring_answers[self._matches(search.measuring_rows)]
        agrees = _agreeing(inside, self.prediction, self.prediction_range, search.adapter)
        return int(agrees.sum()), len(inside), len(search.measuring_answers)

    @property
    def precision(self) -> float:
        """The share answered alike, of the matching reference rows that did not choose the rule."""
        return self.precision_interval.value

    @property
    def precision_interval(self) -> Estimate:
        """The precision with its 95% interval, as `value`, `low` and `high`."""
        n_agreeing, n_matching, _ = self._counts
        return proportion(n_agreeing, n_matching) if n_matching else Estimate()

    @property
    def coverage(self) -> float:
        """The share that match, of the reference rows that did not choose the rule."""
        _, n_matching, n_rows = self._counts
        return n_matching / n_rows if n_rows else nan

    @cached_property
    def is_proved(self) -> bool:
        """Whether `prove` shows that every possible row that matches is answered alike."""
        n_agreeing, n_matching, _ = self._counts
        if n_agreeing < n_matching or not self.conditions or self._search.exact is None:
            return False
        conclusion = label_text(self.prediction)
        if self.prediction_range is not None:
            conclusion = "between {} and {}".format(*map(exact_text, self.prediction_range))
        claim = f"IF {conjunction_text(self.conditions)} THEN {conclusion}"
        try:
            return (
                quietly(lambda: prove(self._search.exact, claim, time_limit=_PROOF_SECONDS)).holds
                is True
            )
        except RuletreeError:  # It names a category that the model does not know.
            return False

    def to_dict(self) -> dict[str, Any]:
        """Return the rule and its figures as plain data, ready for `json.dumps`."""
        n_agreeing, n_matching, n_rows = self._counts
        return {
            "prediction": self.prediction,
            "prediction_range": self.prediction_range and list(self.prediction_range),
            "conditions": list(map(str, self.conditions)),
            "precision": self.precision if n_matching else None,
            "coverage": self.coverage if n_rows else None,
            "is_proved": self.is_proved,
            "measured_rows": n_rows,
            "matching_rows": n_matching,
            "agreeing_rows": n_agreeing,
        }

    def _texts(self) -> tuple[list[list[str]], str, list[str]]:
        """Return each condition beside the row's value, the conclusion, and the figures."""
        schema, target = self._search.adapter.schema, self._search.adapter.target
        labels = ColumnLabels.of(schema, target)
        shown = labels.shown_target(target)
        values = schema.decode(self._rows, self._row, self._search.adapter.inputs)

        def shown_value(name: str, value: Label) -> str:
            return label_text(labels.value(name, value))

        lines = [
            [text, "missing" if (own := values[name]) is None else shown_value(name, own)]
            for name in dict.fromkeys(own.column for own in self.conditions)
            for text, _ in phrases(
                own.renamed(labels) for own in self.conditions if own.column == name
            )
        ]
        conclusion = shown.prediction_text(labels.outcome(self.prediction))
        if self.prediction_range is not None:
            low, high = map(exact_text, self.prediction_range)
            conclusion = f"from {low} to {high}, and for this row {conclusion}"
        n_agreeing, n_matching, n_rows = self._counts
        measured = f"Of {plural(n_rows, 'reference row')} that did not choose the rule, "
        measured += f"{n_matching:,} match it"
        if n_matching:
            measured += (
                f" ({self.coverage:.1%}). The model answers so for {n_agreeing:,} of those: "
                f"{self.precision_interval.phrase()}"
            )
        status = "It is not proved, so some rows that match may get another answer."
        if self.is_proved:
            status = "Proved: every possible row that matches gets such an answer."
        return lines, conclusion, [f"{measured}.", status]

    def __str__(self) -> str:
        lines, conclusion, sentences = self._texts()
        texts = [f"{text}  (this row: {value})" for text, value in lines] or ["any row"]
        return "\n".join(
            ["IF   " + "\nAND  ".join(texts), f"THEN the model gives {conclusion}", "", *sentences]
        )

    __repr__ = __str__

    def to_html(self) -> str:
        """Return the rule as a page to print."""
        return self.page_html({})

    def page_html(self, sources: Mapping[str, str]) -> str:
        """Return the page, with `sources` that name the row's file and the model's version."""
        lines, conclusion, sentences = self._texts()
        whom = "" if self._rows.labels is None else f" for {row_name(self._rows.labels, self._row)}"
        schema, target = self._search.adapter.schema, self._search.adapter.target
        numerals = Numerals.of(schema.columns, ColumnLabels.of(schema, target), *target.classes)
        page = Page(f"A rule for the prediction{whom}", "case", numerals=numerals)
        detail = "The rule describes the model near this row. It says nothing of real outcomes."
        page.add("", [Lead(f"The model gives {conclusion}.", detail)])
        table = TableBlock(
            ["It mostly does so where", "This row"], lines or [["any row", ""]], "", 2
        )
        page.add("The rule", [table, Items(sentences)])
        return page.html({"Model": self._search.adapter.name, **sources, **MADE_BY})

    def save(self, path: FilePath) -> None:
        """Write the page of `to_html` to a file."""
        write_file(path, self.to_html())


def local_rules(
    model: AnyModel,
    X: Table,
    *,
    reference: Table,
    max_rule_length: int = 4,
    tolerance: float | None = None,
) -> Sequence[LocalRule]:
    """Find for each row a short, wide rule within which the model answers as it does for that row.

    The search aims at a precision of about 95% on new rows, which is out of reach near the
    model's boundary. So read the rule's `precision`.

    Args:
        model: Any fitted classifier or regressor, or a function of a table.
        X: The rows to explain.
        reference: Real rows, such as the training table. Two thirds choose, and the rest measure.
        max_rule_length: At most this many conditions.
        tolerance: For a number, how far a prediction may be from the row's and still count as
            alike. By default about half the standard deviation of the predictions.

    Returns:
        For each row, its rule: `conditions`, `precision`, `coverage`, `is_proved` and `matches(X)`.

    Examples:
        >>> import ruletree as rt
        >>> X = {"age": range(20, 80)}
        >>> tree = rt.TreeClassifier().fit(X, ["no"] * 30 + ["yes"] * 30)
        >>> (rule,) = rt.local_rules(tree, {"age": 65}, reference=X)
        >>> [str(condition) for condition in rule.conditions], rule.precision, rule.is_proved
        (['age > 49'], 1.0, True)
    """
    check_option("max_rule_length", max_rule_length, integer_from(1))
    check_option("tolerance", tolerance, UNSET | POSITIVE)
    adapter = adapter_for(model, reference)
    if adapter.target.has_probabilities and tolerance is not None:
        raise RuletreeError("tolerance applies only to a model that predicts a number.")
    search = _Search(adapter, reference)
    rows = adapter.encode(X).copy(X.index if isinstance(X, pd.DataFrame) else None)
    predictions = adapter.target.decode(adapter.answer(X, rows).predictions).tolist()
    passes = np.array(list(search.passing(rows)), bool).reshape(len(search.conditions), len(rows))
    found = []
    for at, prediction in enumerate(predictions):
        limits = None
        if not adapter.target.has_probabilities:
            limits = _range_around(prediction, tolerance, float(search.answers.std()))
        agrees = _agreeing(search.answers, prediction, limits, adapter)
        conditions = search.best_rule(np.flatnonzero(passes[:, at]), agrees, max_rule_length)
        merged = merge_conditions(conditions, adapter.schema)
        found.append(LocalRule(merged, prediction, limits, search, rows, at))
    return found


def _range_around(prediction: float, tolerance: float | None, spread: float) -> tuple[float, float]:
    """Return the range of predictions that count as alike. By default its ends are round."""
    if tolerance is not None or not spread:
        return prediction - (tolerance or 0), prediction + (tolerance or 0)
    near, far = 0.8 * _TOLERANCE * spread, 1.2 * _TOLERANCE * spread
    return round_threshold(prediction - far, prediction - near), round_threshold(
        prediction + near, prediction + far
    )


def _agreeing(
    answers: np.ndarray, prediction: Label, limits: tuple[float, float] | None, adapter: Adapter
) -> np.ndarray:
    if limits is None:
        return answers == adapter.target.code(prediction)
    return (limits[0] <= answers) & (answers <= limits[1])
