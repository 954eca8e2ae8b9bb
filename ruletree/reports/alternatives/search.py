"""Trying other ways to fit a card or a list, and choosing among them by cross-validation.

Every way is fitted in every fold. The one for all rows is chosen by all folds' results. So that its
figures do not rest on rows that chose it, each fold's rows are also scored by the way that the
other folds choose, from among those that the fold's own training rows suggest.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.base import clone

from ruletree._base.errors import RuletreeError, quietly
from ruletree._base.intervals import auc
from ruletree._base.sampling_design import SamplingDesign
from ruletree._base.tables import Table, take_rows
from ruletree._base.wording import Label, join_words, name_text
from ruletree.columns.rows import Rows
from ruletree.data.training import LabelledRows, match_training
from ruletree.estimators.scorecards import card_settings
from ruletree.learn.recounting import recount
from ruletree.learn.scorecards.learner import ScoredRules
from ruletree.learn.scorecards.reweighting import reweighted_points, with_points
from ruletree.measures.cross_validation import Folds, fit_weighted
from ruletree.model.core.predictor import predictor_of, with_predictor
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.scorecard import Scorecard
from ruletree.outcomes.classes.cut_off import CutOff
from ruletree.reports.alternatives.approvals import GroupRows, approvals
from ruletree.reports.thresholds import knockouts_of, with_cut_off

LEVEL = 0.01
"""Unless the groups' risks differ at this level, no alternative is chosen."""
_CARD_STRENGTHS = 0.04, 0.08, 0.12, 0.16, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.85
_LIST_STRENGTHS = 0.5, 1.0
_MOST_LEFT_OUT = 2
_LEAST_GAIN = 0.01
_MOST_TIED = 0.2
_LEAST_SHARE_CLOSED = 0.05


class Way(NamedTuple):
    """A way to fit: the columns to leave out, or how strongly to re-weight."""

    left_out: tuple[str, ...] = ()
    strength: float = 0.0

    def text(self, label: Callable[[str], str] = name_text) -> str:
        if self.left_out:
            return f"without {join_words(map(label, self.left_out), 'and')}"
        return f"re-weighted at strength {self.strength:g}" if self.strength else "the plain fit"


PLAIN = Way()


def blanked(X: Table, positions: Iterable[int]) -> pd.DataFrame:
    """Give some columns one value each. They are as good as absent, yet options can name them."""
    table = (X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)).copy()
    for at in positions:
        first = table.iloc[:, at].notna().to_numpy().argmax()
        table.isetitem(at, table.iloc[np.full(len(table), first), at].set_axis(table.index))
    return table


@dataclass(frozen=True, eq=False)
class Fitter:
    """An estimator with the rows that it is fitted to, in any `Way`."""

    estimator: Any
    X: Table
    y: pd.Series
    groups: GroupRows
    adverse: Label

    def __getitem__(self, rows: np.ndarray) -> "Fitter":
        X, y = take_rows(self.X, rows), self.y.iloc[rows]
        return Fitter(self.estimator, X, y, self.groups[rows], self.adverse)

    @cached_property
    def plain(self) -> Any:
        return fit_weighted(clone(self.estimator), self.X, self.y, self.groups.design)

    @cached_property
    def _form(self) -> Scorecard | RuleSet:
        return cast(Scorecard | RuleSet, predictor_of(self.plain))

    @cached_property
    def _knockouts(self) -> Sequence[Rule]:
        return knockouts_of(self.plain)

    @cached_property
    def _kept(self) -> set[str]:
        """The columns that the modeller put in herself."""
        options = (getattr(self.estimator, name, None) for name in ("cuts", "include"))
        given = {name for own in options if own is not None for name in own}
        return given | {own.column for rule in self._knockouts for own in rule.conditions}

    @cached_property
    def _training(self) -> LabelledRows:
        form = self._form
        return quietly(match_training, self.X, self.y, self._weights, form.schema, form.target)

    @property
    def _weights(self) -> np.ndarray | None:
        weights = self.groups.design.weights
        return None if weights is None else weights / weights.sum()

    def _unless_knocked_out(self, risks: np.ndarray, X: Table) -> np.ndarray:
        schema, risks = self._form.schema, risks.astype(float)
        rows = schema.encode(X, warns=False) if self._knockouts else Rows(np.empty((0, 0)))
        for rule in self._knockouts:
            risks[rule.matches(rows, schema)] = np.inf
        return risks

    def _risks(self, form: Scorecard | RuleSet, X: Table) -> np.ndarray:
        risks = quietly(form.predict_proba, X)[:, form.target.code(self.adverse)]
        return self._unless_knocked_out(risks, X)

    @cached_property
    def ways(self) -> list[Way]:
        """The ways to try. They leave out the columns that do most to set the groups apart."""
        form, code = self._form, self._form.target.code(self.adverse)
        training = self._training
        shuffled = np.empty(len(training), np.intp)
        shuffled[training.order] = np.random.default_rng(0).permutation(training.order)

        def gap(at: int | None) -> float:
            values = np.array(training.rows.values)
            if at is not None:
                values[:, at] = values[shuffled, at]
            return float(np.ptp(self.groups.means(form.outputs(Rows(values))[:, code])))

        free = (own.name for own in form.needed_columns if own.name not in self._kept)
        gaps, whole = sorted((gap(form.schema.positions[name]), name) for name in free), gap(None)
        names = [name for own, name in gaps[:_MOST_LEFT_OUT] if own < whole]
        together = (tuple(sorted(names[:size])) for size in range(len(names) + 1))
        sets = dict.fromkeys([*together, *((name,) for name in names)])
        strengths = _LIST_STRENGTHS if isinstance(form, RuleSet) else _CARD_STRENGTHS
        return [*map(Way, sets), *(Way((), own) for own in strengths)]

    def _fitted(self, way: Way) -> Any:
        """Fit without the way's columns, and for a list also with its weights."""
        is_weighted = way.strength and isinstance(self._form, RuleSet)
        if not (way.left_out or is_weighted):
            return self.plain
        X = blanked(self.X, map(self._form.schema.positions.__getitem__, way.left_out))
        if not is_weighted:
            return quietly(fit_weighted, clone(self.estimator), X, self.y, self.groups.design)
        design = SamplingDesign(weights=self._reweighing(way.strength))
        fitted = quietly(fit_weighted, clone(self.estimator), X, self.y, design)
        counted = quietly(recount, fitted, self.X, self.y, sample_weight=self._weights)
        return with_predictor(fitted, counted)

    def _reweighing(self, strength: float) -> np.ndarray:
        """Weigh rows so that at strength 1 every group has the same rate of the outcome."""
        is_adverse, design = (self.y == self.adverse).to_numpy(bool), self.groups.design
        weights, overall = design.relative_weights(len(is_adverse)), design.mean(is_adverse)
        for own, rate in zip(self.groups.flags, self.groups.means(is_adverse), strict=True):
            if 0 < rate < 1:
                factors = np.where(is_adverse, overall / rate, (1 - overall) / (1 - rate))
                weights = weights * np.where(own, factors**strength, 1)
        return weights

    def _reweights(self, way: Way) -> bool:
        return bool(way.strength and isinstance(self._form, Scorecard) and self._form.rules)

    def _points(self, ways: Sequence[Way]) -> Iterator[ScoredRules]:
        card, settings = cast(Scorecard, self._form), card_settings(self.plain, self._training)
        strengths = [way.strength for way in ways]
        return reweighted_points(card, self._training, settings, self.groups.flags, strengths)

    def risks(self, ways: Sequence[Way], X: Table) -> Iterator[tuple[Way, np.ndarray]]:
        """Yield each way with numbers that rank these rows by their risk."""
        if reweighted := list(filter(self._reweights, ways)):
            rows = self._form.schema.encode(X, warns=False)
            for way, scored in zip(reweighted, self._points(reweighted), strict=True):
                yield way, self._unless_knocked_out(scored.totals_of(rows, self._form.schema), X)
        for way in ways:
            if way not in reweighted:
                yield (
                    way,
                    self._risks(cast(Scorecard | RuleSet, predictor_of(self._fitted(way))), X),
                )

    def final(self, way: Way, approved: float) -> Any:
        """Return the estimator that a way gives, approving as nearly that share as it can."""
        fitted = self._fitted(way)
        form: Any = predictor_of(fitted)
        if self._reweights(way):
            (scored,), training = self._points([way]), self._training
            form = with_points(form, scored, training, card_settings(fitted, training))
        risks = self._risks(form, self.X)
        if (left := self.groups.design.mean(np.isfinite(risks))) < approved:
            raise RuletreeError(
                f"The knock-outs leave {left:.1%} of the rows, which is under approved."
            )
        cuts = np.unique([*risks, np.inf])
        shares = np.array([self.groups.design.mean(risks < cut) for cut in cuts])
        cut_off = CutOff(form.target.code(self.adverse), cuts[np.abs(shares - approved).argmin()])
        return with_predictor(fitted, with_cut_off(form, cut_off, len(self._knockouts)))


@dataclass(frozen=True, eq=False)
class Trials:
    """What each way does for the held-out rows of every fold, which are in the folds' order."""

    ways: list[Way]
    approved: np.ndarray
    """By way and row, the chance of approval."""
    smoothed: np.ndarray
    """The same over a range of shares. It chooses, since a few rows at one edge move a ratio."""
    aucs: np.ndarray
    """By way and fold."""
    ranks: np.ndarray
    """Each row's place in its fold by the plain fit's risk, from 0 to 1."""
    groups: GroupRows
    folds: np.ndarray
    suggested: list[list[Way]]
    """By fold, the ways that its training rows suggest."""

    @staticmethod
    def of(
        fitter: Fitter, folds: Folds, share: float, progress: Callable[[float], None] | None
    ) -> "Trials":
        fitters = [fitter[fold.train] for fold in folds.folds]
        suggested = [quietly(getattr, own, "ways") for own in fitters]
        ways = sorted({way for own in (fitter.ways, *suggested) for way in own})
        nearby = share + min(share, 1 - share) * np.linspace(-0.5, 0.5, 11)
        approved, smoothed, ranks, aucs = [], [], [], list[list[float]]()
        for own, fold in zip(fitters, folds.folds, strict=True):
            design, risks = fitter.groups.design[fold.test], {}
            for way, its_risks in own.risks(ways, take_rows(fitter.X, fold.test)):
                risks[way] = its_risks
                if progress:
                    progress((len(aucs) + len(risks) / len(ways)) / len(fitters))
            is_adverse = (fitter.y.iloc[fold.test] == fitter.adverse).to_numpy(bool)
            approved.append([approvals(risks[way], share, design) for way in ways])
            smoothed.append([approvals(risks[way], nearby, design) for way in ways])
            aucs.append([auc(is_adverse, risks[way], design).value for way in ways])
            ranks.append((rankdata(risks[PLAIN]) - 0.5) / len(fold.test))
        arrays = np.hstack(approved), np.hstack(smoothed), np.transpose(aucs), np.hstack(ranks)
        return Trials(ways, *arrays, fitter.groups[folds.tested], folds.fold_of_tested, suggested)

    def choice(self, max_loss: float, without: int | None = None) -> int:
        """Return the best way's position, by all folds or by all but one. 0 is the plain fit."""
        rows = np.flatnonzero(self.folds != without)
        groups, aucs = self.groups[rows], self.aucs[:, np.unique(self.folds[rows])].mean(axis=1)
        ratios = np.array([groups.ratio(own[rows]) for own in self.smoothed])
        least = ratios[0] + max(_LEAST_GAIN, _LEAST_SHARE_CLOSED * (1 - ratios[0]))
        is_open = (aucs >= aucs[0] - max_loss) & (ratios >= least)
        # A model that ties more rows looks more equal by drawing lots, which no cut-off can do.
        tied = np.mean(self.approved[:, rows] % 1 > 0, axis=1)
        is_open &= tied <= max(_MOST_TIED, 1.5 * tied[0])
        if without is not None:
            is_open &= [way in self.suggested[without] for way in self.ways]
        if not is_open.any() or groups.p_value(self.ranks[rows]) >= LEVEL:
            return 0
        return int(np.where(is_open, ratios, -1).argmax())

    def chosen_by_others(self, max_loss: float) -> tuple[np.ndarray, float]:
        """Return the approvals and the AUC where each fold gets the way that the others choose."""
        chosen = np.array([self.choice(max_loss, fold) for fold in range(self.aucs.shape[1])])
        approved = self.approved[chosen[self.folds], np.arange(len(self.folds))]
        return approved, float(self.aucs[chosen, np.arange(len(chosen))].mean())
