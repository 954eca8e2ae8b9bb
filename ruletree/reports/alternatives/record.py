"""`alternatives`: the search for a less discriminatory model, and the page that records it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from ruletree._base.colours import INK, MUTED, PALETTE
from ruletree._base.errors import RuletreeError, quietly, unknown_name_error
from ruletree._base.findings import as_json
from ruletree._base.intervals import Estimate
from ruletree._base.options import NOT_NEGATIVE, PROPER_FRACTION, check_option, integer_from
from ruletree._base.tables import Table, as_table, column_names, is_sparse
from ruletree._base.wording import Label, join_words, plural
from ruletree.checks.disparities import SMALL_GROUP
from ruletree.estimators.base import SKIPPED_COLUMNS
from ruletree.estimators.rules import RuleClassifier
from ruletree.estimators.scorecards import ScorecardClassifier
from ruletree.importers.adapter import OwnAdapter
from ruletree.measures.cross_validation import make_folds
from ruletree.measures.groupings import Grouping, groupings_from
from ruletree.measures.row_groups import Groups, MeasuredRows, without_columns
from ruletree.model.core.predictor import predictor_of
from ruletree.model.sums.card import points_text
from ruletree.model.sums.scorecard import Scorecard
from ruletree.outcomes.classes.outcome import Classes
from ruletree.pages.numerals import Numerals
from ruletree.pages.page import (
    LEFT_OUT,
    SUMMARY,
    Block,
    Items,
    Lead,
    Page,
    Pictures,
    TableBlock,
    Verbatim,
)
from ruletree.pages.sources import check_page_options, data_text, model_text
from ruletree.plots.charts import LineChart, Series, chart_svg
from ruletree.reports.alternatives.approvals import GroupRows
from ruletree.reports.alternatives.search import LEVEL, PLAIN, Fitter, Trials, Way, blanked
from ruletree.reports.base import Report
from ruletree.reports.comparison import Comparison, compare
from ruletree.storage.files import model_json

ALTERNATIVES_FORMAT_VERSION = 1
ALTERNATIVES_FILES = "model.json", "alternatives.html", "alternatives.md", "alternatives.json"
_NOTABLE_FALL = 0.05


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Alternatives(Report):
    """The record of a search for a less discriminatory model. Printing it gives the summary.

    Attributes:
        best: The fitted alternative, or `plain` if none was found. Its points or rules come from
            the search, so fitting it again would give the plain model.
        plain: The estimator as it is fitted without the search. The cut-off of both approves as
            nearly the given share of the rows as their risks allow.
        found: Whether `best` is an alternative.
        table: For all that was tried, the plain fit first: its cross-validated `auc`, `auc_loss`
            and `ratio` of approval rates, and whether it `is_best`. These figures chose.
        held_out: The `auc`, the `ratio` and each group's rate of approval, for the "plain" fit and
            the "chosen" one, on rows that did not choose.
        gain: How much the ratio rises on those rows, with a `value`, `low` and `high`.
        comparison: What `compare` finds between `plain` and `best`, on the given rows.
    """

    best: Any
    plain: Any
    table: pd.DataFrame
    held_out: pd.DataFrame
    gain: Estimate
    comparison: Comparison
    way: Way
    grouping: Grouping
    p_value: float
    approved: float
    approved_by_best: float
    max_auc_loss: float
    dropped: tuple[str, ...]
    method: str
    data_name: str | None

    file_stem = "alternatives"

    @property
    def found(self) -> bool:
        return self.way != PLAIN

    def files(self) -> dict[str, str | bytes]:
        """Return the best model's file, and the HTML, the Markdown and the JSON file, by name."""
        return {"model.json": model_json(self.best), **super().files()}

    def to_dict(self) -> dict[str, Any]:
        """Return the findings, as the JSON file has them. They hold no row of the table."""
        findings = {
            "format": "ruletree-alternatives",
            "version": ALTERNATIVES_FORMAT_VERSION,
            "feature": self.grouping.name,
            "approved": self.approved,
            "max_auc_loss": self.max_auc_loss,
            "p_value": self.p_value,
            "found": self.found,
            "gain": self.gain,
            "held_out": self.held_out.to_dict("index"),
            "tried": self.table.to_dict("records"),
        }
        return as_json(findings)

    @cached_property
    def _sources(self) -> dict[str, str]:
        data = data_text(self.data_name, plural(len(self.grouping.codes), "row"))
        plain, best = (model_text(OwnAdapter(own)) for own in (self.plain, self.best))
        return {"Data": data, "Plain fit": plain} | ({"Alternative": best} if self.found else {})

    @cached_property
    def _page(self) -> Page:
        model = predictor_of(self.best)
        labels = model.reader_labels
        page = Page(
            f"Search for a less discriminatory model of “{labels(model.target.name)}”",
            numerals=Numerals.of(model.schema.columns, labels, *self.grouping.group_names),
        )
        page.add(SUMMARY, [self._lead(), Items(self._findings())])
        rates = [
            [
                name.capitalize(),
                *(f"{own:.3f}" for own in line[:2]),
                *(f"{own:.1%}" for own in line[2:]),
            ]
            for name, line in zip(self.held_out.index, self.held_out.to_numpy(), strict=True)
        ]
        header = [
            "Model",
            "AUC",
            "Ratio",
            *(own[0].upper() + own[1:] for own in self.held_out.columns[2:]),
        ]
        caption = (
            "Each mark is one way to fit. Higher is more accurate, and further right more equal. "
            "The best is the most equal over a range of shares around the approved one, which is "
            "steadier than at that share alone."
        )
        page.add("All that was tried", [Pictures([chart_svg(self._chart())], caption)])
        method = (
            f"Every way was fitted by {self.method}. Here each fold's rows are scored by the way "
            "that the other folds chose. Rows that tie at the edge of the approved share count "
            "in part."
        )
        page.add("On rows that did not choose", [TableBlock(header, rates), method])
        if self.found:
            page.add("What the alternative changes", self._changes())
            opening = "These are the rows that both models were fitted on, each at its own cut-off."
            page.add("Who moves", [opening, *self.comparison.move_blocks()])
        page.add("The best model", [Verbatim(str(model.shown))], is_record=True)
        lines = [
            [line.way + " (best)" * line.is_best, f"{line.auc:.3f}", f"{line.ratio:.3f}"]
            for line in self.table.itertuples()
        ]
        page.add("Each way", [TableBlock(["Way", "AUC", "Ratio"], lines)], is_record=True)
        left_out = [
            "Whether a group may guide such a search, which is a legal question.",
            "Other kinds of model, and other columns. Finding no alternative here proves none.",
        ]
        page.add(LEFT_OUT, [Items(left_out)])
        return page

    def _lead(self) -> Lead:
        plain, chosen = self.held_out.itertuples()
        before = (
            f"With {self.approved:.0%} approved, the ratio of approval rates is {plain.ratio:.2f}"
        )
        if self.found:
            verdict = "There is a less discriminatory alternative."
            if not self.gain.low > 0:
                verdict = "An alternative looks less discriminatory, but that may be chance."
            return Lead(
                verdict,
                f"{before} for the plain fit and {chosen.ratio:.2f} for the alternative, and the "
                f"AUC goes from {plain.auc:.3f} to {chosen.auc:.3f}.",
            )
        if self.p_value >= LEVEL:
            return Lead(
                "No alternative is called for: the groups' risks do not clearly differ.",
                f"{before}. Chance could explain the difference in risks (p = {self.p_value:.2g}).",
            )
        return Lead(
            f"No alternative was found within {self.max_auc_loss:g} of the plain fit's AUC.",
            f"{before}. The plain fit stands.",
        )

    def _findings(self) -> list[str]:
        labels, rates = predictor_of(self.best).reader_labels, self.held_out.iloc[0, 2:]
        lowest, highest = (
            own.removeprefix("approved of ") for own in (rates.idxmin(), rates.idxmax())
        )
        texts = [
            f"The ratio is the lowest rate of approval by {labels.quoted(self.grouping.name)} over "
            f"the highest, so 1 is equal. The plain fit approves {rates.min():.1%} of “{lowest}” "
            f"and {rates.max():.1%} of “{highest}”.",
            f"{plural(len(self.table) - 1, 'other way')} to fit were tried. The groups guided the "
            "search, and no model gets them.",
        ]
        if self.found:
            texts.append(
                f"The best is the model {self.way.text(labels.quoted)}. The figures above are for "
                "this way of choosing, on rows that did not choose. There the ratio changes by "
                f"{self.gain.phrase('+z.2f')}."
            )
            after = self.held_out.iloc[1, 2:]
            name = after.idxmin().removeprefix("approved of ")
            texts.append(
                f"The alternative approves least of “{name}”: {after.min():.1%}, where the plain "
                f"fit approves {rates[after.idxmin()]:.1%}."
            )
            if len(losing := (after - rates).loc[lambda own: own < -_NOTABLE_FALL]):
                groups = (f"“{own.removeprefix('approved of ')}”" for own in losing.index)
                texts.append(f"It approves over 5 points fewer of {join_words(groups, 'and')}.")
        if (loss := -self.held_out["auc"].diff().iloc[1]) > self.max_auc_loss:
            texts.append(
                f"There it loses {loss:.3f} of AUC. It kept to the limit of {self.max_auc_loss:g} "
                "only on the rows that chose it."
            )
        texts.append(
            f"The best model's cut-off approves {self.approved_by_best:.1%} of these rows."
        )
        if self.dropped:
            names = join_words(map(labels.quoted, self.dropped), "and")
            texts.append(f"No model got {names}, which the groups are made of.")
        if n_small := len(self.grouping.group_names) - len(rates):
            texts.append(f"The ratio omits {plural(n_small, 'group')} of under {SMALL_GROUP} rows.")
        return texts

    def _changes(self) -> list[Block]:
        """Set the two models side by side: each line of a card with its points, or both lists."""
        plain, best = (predictor_of(own).shown for own in (self.plain, self.best))
        if not (isinstance(plain, Scorecard) and isinstance(best, Scorecard)):
            texts = (str(own).rpartition("\n\n")[0] for own in (plain, best))
            return [
                "The plain fit:",
                Verbatim(next(texts)),
                "The alternative:",
                Verbatim(next(texts)),
            ]
        lines: list[list[str]] = []
        sides = plain.lines, best.lines
        old, new = ({line.text: points_text(line.points) for line in own} for own in sides)
        for columns in dict.fromkeys(tuple(line.columns) for own in sides for line in own):
            texts = (line.text for own in sides for line in own if tuple(line.columns) == columns)
            lines += [[own, old.get(own, "–"), new.get(own, "–")] for own in dict.fromkeys(texts)]
        if plain.base_points:
            lines.append(["The base score", str(plain.base_points), str(best.base_points)])
        lines.append(["The cut-off", str(plain.cut_off), str(best.cut_off)])
        return [TableBlock(["Line", "Plain fit", "Alternative"], lines, "Points")]

    def _chart(self) -> LineChart:
        table, least = self.table, self.table["auc"].iloc[0] - self.max_auc_loss
        ends = table["ratio"].min() - 0.01, 1.0

        def marks(label: str, lines: pd.DataFrame, colour: str, shape: str, radius: int) -> Series:
            points, radii = (lines["ratio"], lines["auc"]), [radius] * len(lines)
            return Series(label, *points, colour, "", has_marks=True, shape=shape, radii=radii)

        series = [
            Series("Lowest AUC allowed", ends, (least, least), MUTED, "--"),
            marks("Tried", table[1:], PALETTE[1], "circle", 3),
            marks("Plain fit", table[:1], INK, "square", 5),
            *[marks("Best", table[table["is_best"]], PALETTE[6], "star", 8)] * self.found,
        ]
        limits = min(table["auc"].min(), least) - 0.005, table["auc"].max() + 0.005
        return LineChart(
            series=series, x_label="Ratio of approval rates", y_label="AUC", y_limits=limits
        )


def alternatives(
    estimator: ScorecardClassifier | RuleClassifier,
    X: Table,
    y: ArrayLike,
    *,
    sensitive_features: Any,
    adverse: Label,
    approved: float = 0.8,
    max_auc_loss: float = 0.015,
    cv: int = 5,
    groups: Groups = None,
    sample_weight: Groups = None,
    random_state: int = 0,
    data_name: str | None = None,
    progress: Callable[[float], None] | None = None,
) -> Alternatives:
    """Search for a card or a list that is nearly as accurate, and approves groups more equally.

    It tries leaving out the columns that do most to set the groups apart, and re-weighting a card's
    columns or a list's training rows. The groups guide that, and never enter a model. Whether they
    may guide it is a legal question.

    Args:
        estimator: A `ScorecardClassifier` or a `RuleClassifier`, which is left as it is. Columns of
            its `cuts`, `include` and `knockouts` are never left out.
        X: The rows.
        y: Their two classes.
        sensitive_features: A column's name, or each row's group. Several are crossed. No model
            uses a column that is named here, or one that is a copy of the groups.
        adverse: The class that is refused.
        approved: The share of the rows that every model approves: those of the lowest risk.
        max_auc_loss: How far below the plain fit's an alternative's cross-validated AUC may be.
        cv: The number of folds.
        groups: As for `validate`: each row's account, whose rows stay in one fold.
        sample_weight: As for `validate`.
        random_state: Seeds the folds.
        data_name: What the page calls the data, such as a file and its date.
        progress: Called now and then with the share of the work that is done.

    Returns:
        An `Alternatives`, which prints as its summary and saves as a page with the best model.

    Examples:
        >>> import ruletree as rt
        >>> X = {"debt": [10, 20, 60, 70] * 30, "sex": ["f"] * 60 + ["m"] * 60}
        >>> y = ["good", "good", "bad", "bad"] * 30
        >>> card = rt.ScorecardClassifier()
        >>> rt.alternatives(card, X, y, sensitive_features="sex", adverse="bad").found
        False

    References:
        Kamiran and Calders, "Data preprocessing techniques for classification without
        discrimination", 2012, for a list's weights. Black, Koepke, Kim, Barocas and Hsu, "Less
        discriminatory algorithms", Georgetown Law Journal 113, 2024, for the question.
    """
    check_page_options(data_name)
    check_option("approved", approved, PROPER_FRACTION)
    check_option("max_auc_loss", max_auc_loss, NOT_NEGATIVE)
    check_option("cv", cv, integer_from(2))
    check_option("random_state", random_state, integer_from(0))
    if not isinstance(estimator, ScorecardClassifier | RuleClassifier):
        found = type(estimator).__name__
        raise RuletreeError(
            f"alternatives takes a ScorecardClassifier or a RuleClassifier, not {found}."
        )
    if is_sparse(table := as_table(X)):
        raise RuletreeError("alternatives does not support sparse input. Make it dense.")
    if not (given := groupings_from(sensitive_features, table)):
        raise RuletreeError("alternatives needs sensitive_features, the groups to compare.")
    dropped = _columns_of_groups(table, given)
    rows = MeasuredRows.of(table, y, groups, sample_weight)
    named = [sensitive_features] if isinstance(sensitive_features, str) else sensitive_features
    named = [own for own in dropped if isinstance(named, list | tuple) and own in named]
    names = column_names(table := without_columns(as_table(rows.X), named)) or []
    table = blanked(table, [at for at, name in enumerate(names) if name in dropped])
    grouping = reduce(Grouping.crossed_with, given)
    grouping = replace(grouping, codes=tuple(rows.weighing.values(pd.Series(grouping.codes))))
    members = {name: own for name, own in grouping.members() if own.sum() >= SMALL_GROUP}
    if len(members) < 2:
        raise RuletreeError(f"{grouping.name!r} needs two groups of at least {SMALL_GROUP} rows.")
    adverse = _adverse_class(adverse, rows.y, estimator, cv)
    for option in "cuts", "include", "monotonic_cst":
        for name in set(dropped).intersection(_named(getattr(estimator, option, None))):
            raise RuletreeError(f"{option} names {name!r}, but the groups never enter a model.")
    compared = GroupRows(np.array([*members.values()]), rows.design)
    fitter = Fitter(
        clone(estimator).set_params(pos_label=adverse), table, rows.y, compared, adverse
    )
    plain = fitter.final(PLAIN, approved)
    folds = make_folds(
        table, rows.y, cv, kind=Classes, groups=rows.ids, times=None, seed=random_state
    )
    trials = Trials.of(fitter, folds, approved, progress)

    chosen, chosen_auc = trials.chosen_by_others(max_auc_loss)
    gain = trials.groups.gain(trials.approved[0], chosen)
    at = trials.choice(max_auc_loss) if gain.value > 0 else 0
    aucs = np.nanmean(trials.aucs, axis=1)
    if at == 0:
        chosen, chosen_auc, gain = trials.approved[0], aucs[0], Estimate(0.0, 0.0, 0.0)
    best = fitter.final(trials.ways[at], approved) if at else plain
    for model in plain, best:
        setattr(model, SKIPPED_COLUMNS, named)
    tried = pd.DataFrame(trials.ways)
    tried.insert(0, "way", [way.text() for way in trials.ways])
    ratios = list(map(trials.groups.ratio, trials.approved))
    lines = [
        [own_auc, trials.groups.ratio(own), *trials.groups.means(own)]
        for own_auc, own in ((aucs[0], trials.approved[0]), (chosen_auc, chosen))
    ]
    by_group = {grouping.name: grouping.names_by_row}
    return Alternatives(
        best=best,
        plain=plain,
        table=tried.assign(
            auc=aucs, auc_loss=aucs[0] - aucs, ratio=ratios, is_best=tried.index == at
        ),
        held_out=pd.DataFrame(
            lines, ["plain", "chosen"], ["auc", "ratio", *(f"approved of {own}" for own in members)]
        ),
        gain=gain,
        comparison=quietly(
            compare, plain, best, table, rows.y, sensitive_features=by_group, max_differences=0
        ),
        way=trials.ways[at],
        grouping=grouping,
        p_value=trials.groups.p_value(trials.ranks),
        approved=approved,
        approved_by_best=rows.design.mean(quietly(best.predict, table) != adverse),
        max_auc_loss=max_auc_loss,
        dropped=dropped,
        method=folds.method,
        data_name=data_name,
    )


def _named(option: Any) -> list[object]:
    return [] if option is None else list(option)


def _columns_of_groups(X: Table, groupings: list[Grouping]) -> tuple[str, ...]:
    """Name the columns that a grouping was made of, or whose values match its groups one to one."""

    def is_made_of(values: pd.Series, grouping: Grouping) -> bool:
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        n_groups = len(grouping.group_names)
        is_copy = len(distinct) == n_groups == len(np.unique(codes * n_groups + grouping.codes))
        return values.name == grouping.name or is_copy

    names = column_names(X) or ()
    return tuple(name for name in names if any(is_made_of(X[name], own) for own in groupings))


def _adverse_class(adverse: Label, y: pd.Series, estimator: Any, cv: int) -> Label:
    """Return the class as `y` has it, after checking that the search can be made."""
    target = Classes.learn(y, "y")
    if len(target.classes) != 2:
        raise RuletreeError(f"alternatives needs two classes, and y has {len(target.classes)}.")
    if adverse not in target.classes:
        raise RuletreeError(f"adverse: {unknown_name_error('class', adverse, target.classes)}")
    if estimator.pos_label not in (None, adverse):
        raise RuletreeError(f"The estimator's pos_label must be the adverse class, {adverse!r}.")
    if (fewest := y.value_counts().min()) < 2 * cv:
        raise RuletreeError(f"{cv} folds need {2 * cv} rows of each class, and one has {fewest}.")
    return target.classes[target.code(adverse)]
