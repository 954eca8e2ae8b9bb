"""`parse_rules`: building a rule list or a scorecard from a text.

A printed model ends in a "Check" line of two hashes: of its rules, and of its counts and risks.
Both are recomputed from the parsed model, so comments and spacing make no difference.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError, unknown_name_error, warn
from ruletree._base.tables import Table, as_table
from ruletree._base.wording import Label, label_text
from ruletree.columns.column import sorted_labels
from ruletree.columns.description import UNDESCRIBED, attached_descriptions
from ruletree.columns.schema import MissingCounts, Schema
from ruletree.data.inference import ColumnSelection, learn_schema
from ruletree.data.per_row import as_targets, is_follow_up
from ruletree.language.conditions import all_of, resolved
from ruletree.language.cursor import number_of, share_of
from ruletree.language.statements import (
    ParsedRule,
    ParsedText,
    StatementReader,
    WrittenPrediction,
    has_check,
    has_heading,
)
from ruletree.language.vocabulary import Vocabulary
from ruletree.learn.recounting import recount
from ruletree.model.core.rule import Evidence, Rule
from ruletree.model.rules.rule_set import RuleSet, figures_hash, rules_hash
from ruletree.model.sums.card import Card
from ruletree.model.sums.card_tables import TotalCounts
from ruletree.model.sums.lines import Line
from ruletree.model.sums.number_card import NumberScorecard
from ruletree.model.sums.scorecard import Scorecard, card_figures_hash
from ruletree.model.sums.survival_card import SurvivalScorecard
from ruletree.outcomes.classes.outcome import Classes, learn_classes
from ruletree.outcomes.follow_up.outcome import FollowUp
from ruletree.outcomes.kinds import are_amounts
from ruletree.outcomes.number.outcome import Number
from ruletree.outcomes.outcome import Outcome, Summary


def parse_rules(
    text: str | Iterable[Rule],
    X: Table,
    y: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    categorical_features: ColumnSelection | None = None,
    feature_names: Iterable[object] | None = None,
) -> RuleSet | Card:
    """Read a list of rules or a scorecard, as ruletree prints one or as people type one.

    Counts and risks that ruletree printed are ignored if `y` is given. Otherwise they are kept
    only if the rules are unchanged. A mistake is reported with its line and its place.

    Args:
        text: The rules. Or a list of `Rule`s, of which the last has no conditions.
        X: A table with the columns and the categories that the rules may name.
        y: The rows' true outcomes. With them, the rules are counted as by `recount`.
        sample_weight: The weight of each row in those counts, as for `recount`.
        categorical_features: Columns of numbers that are categories, as for the estimators.
        feature_names: Names for the columns of a table that has none.

    Returns:
        A `RuleSet`, or a scorecard if the text gives points: for classes with a CUT-OFF, for a
        number with a BASE, and for follow-up times with a HORIZON.

    Examples:
        >>> import ruletree as rt
        >>> X = {"debt ratio": [0.2, 0.5, 0.6], "home": ["rent", "rent", "owner"]}
        >>> text = "IF debt ratio >= 0.4 AND home is not owner THEN bad OTHERWISE good"
        >>> rt.parse_rules(text, X).predict(X).tolist()
        ['good', 'bad', 'good']
    """
    table = as_table(X)
    if table.shape[1] == 0:
        raise RuletreeError("The table has no columns.")
    if y is None and sample_weight is not None:
        raise RuletreeError("sample_weight is for counting the rules, and so needs y.")
    schema = learn_schema(table, categorical_features, feature_names)
    if y is None:
        return _with_own_figures(*read_model(text, table, schema), table)
    outcomes = as_targets(y, table)
    if not is_follow_up(outcomes):
        outcomes = outcomes.rename(getattr(y, "name", None))
    if outcomes.empty:
        raise RuletreeError("The table has no rows to count the rules on.")
    model, parsed = read_model(text, table, schema, outcomes)
    return counted(model, parsed, table, y, sample_weight)


def read_model(
    text: str | Iterable[Rule],
    X: Table,
    schema: Schema,
    y: pd.Series | None = None,
    kind: type[Outcome] | None = None,
    horizon: float | None = None,
) -> tuple[RuleSet | Card, ParsedText]:
    """Parse rules into a model without counts or risks, and return it with the `ParsedText`.

    `kind` is `Classes` or `Number`. If it is None, it is inferred from `y` and the text. A
    `horizon` replaces the text's own.
    """
    name = y.name if y is not None and isinstance(y.name, str) and y.name else None
    if not isinstance(text, str):
        parsed = _parsed_rules(text, schema, name)
        return _build(parsed, y, kind), parsed
    amounts = y.to_numpy() if y is not None and _holds_numbers(y) else ()
    classes = () if y is None or y.dtype.kind in "iufc" else learn_classes(y, name or "class")

    def read(**trust: bool) -> tuple[RuleSet | Card, ParsedText]:
        vocabulary = Vocabulary(schema, X, **trust)
        parsed = StatementReader(text, vocabulary, name, classes, amounts, horizon).read()
        return _build(parsed, y, kind), parsed

    # Unchanged rules may name a category that these rows lack, or take numbers as codes. So a text
    # with a check is first read on trust, which holds if the check shows that it is unchanged.
    trusted = None
    with suppress(RuletreeError):  # The second reading will say what is wrong.
        if has_check(text) and _is_unchanged(*(found := read(trusts_text=True))):
            trusted = found
    model, parsed = trusted or read(was_printed=has_heading(text))
    for doubt in dict.fromkeys(parsed.doubts):
        warn(doubt)
    return model, parsed


def counted(
    model: RuleSet | Card,
    parsed: ParsedText,
    X: Table,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
) -> RuleSet | Card:
    """Return a parsed model with its counts and risks computed on `X` and `y` as training rows."""
    rows = model.schema.encode(X, model.used_columns, warns=False)
    missing = MissingCounts.of(rows, model.used_columns)
    model = replace(model, schema=replace(model.schema, missing_in_training=missing))
    if parsed.printed.has_heading:  # Rules that ruletree printed may have been learnt from these.
        model = model.with_training_hash(rows, model.target.encode(as_targets(y, X)))
    return recount(model, X, y, sample_weight=sample_weight)


def _parsed_rules(given: object, schema: Schema, target_name: str | None) -> ParsedText:
    """Convert a `RuleSet` or a list of `Rule`s to a `ParsedText`, as if read from a text."""
    is_number = isinstance(given, RuleSet) and isinstance(given.target, Number)
    if isinstance(given, RuleSet):
        target_name = target_name or given.target.name
        given = given.with_default
    rules = list(given) if isinstance(given, Iterable) else []
    if not rules or not all(isinstance(rule, Rule) for rule in rules):
        raise RuletreeError(
            f"parse_rules needs a text or a list of Rules, not this {type(given).__name__}. For "
            'a file, pass Path(name).read_text("utf-8").'
        )
    *listed, default = rules
    if default.conditions:
        raise RuletreeError('The last rule is for all other rows, as in Rule([], "good").')
    parsed = ParsedText(schema, target_name=target_name)
    parsed.default = WrittenPrediction(default.prediction, is_number=is_number)
    for number, rule in enumerate(listed, 1):
        try:
            for name in (own.column for own in rule.conditions):
                if name not in schema.positions:
                    raise unknown_name_error("column", name, schema.positions)
            for conditions in all_of(
                [resolved(own, schema[own.column]) for own in rule.conditions]
            ):
                parsed.add(ParsedRule(conditions, WrittenPrediction(rule.prediction)))
        except RuletreeError as error:
            raise RuletreeError(f"Rule {number}: {error}") from None
    return parsed


# Building the model.


def _build(parsed: ParsedText, y: pd.Series | None, kind: type[Outcome] | None) -> RuleSet | Card:
    """Build the rule list or scorecard. Its target is learnt from `y`, or else from the text."""
    if is_follow_up(y) != (parsed.horizon is not None):
        raise RuletreeError(
            'A card with a line such as "HORIZON 365" needs follow-up times as its y, and no other '
            "written model takes them. To keep a fitted survival model, save it."
        )
    if parsed.adds_amounts or parsed.horizon is not None:
        kind = Number if parsed.adds_amounts else FollowUp
    kind = kind or (Number if _predicts_numbers(parsed, y) else Classes)
    name = parsed.target_name or kind.default_name
    description = attached_descriptions(y).get(name, UNDESCRIBED)
    target = kind.learn(_named_labels(parsed, name) if y is None else y, name, description)
    target = replace(target, imitates=parsed.printed.imitated if y is None else None, written=True)
    if target.imitates:
        parsed.schema = replace(parsed.schema, allows_infinity=True)
    if parsed.adds_amounts:
        return _build_number_card(parsed, target)
    if isinstance(target, FollowUp):  # Counting gives it its risks.
        return SurvivalScorecard(
            *_rules_and_points(parsed.lines, 0),
            parsed.schema,
            replace(target, horizon=cast(float, parsed.horizon)),
            intercept=0.0,
            slope=1.0,
        )
    return _build_card(parsed, target) if parsed.is_card else _build_list(parsed, target)


def _holds_numbers(y: pd.Series) -> bool:
    return y.dtype.kind in "iuf"


def _predicts_numbers(parsed: ParsedText, y: pd.Series | None) -> bool:
    """Tell whether the rules are for regression. "THEN 1" by itself names a class."""
    if parsed.is_card or (y is not None and not _holds_numbers(y)):
        return False
    if any(prediction.is_number for prediction in parsed.predictions):
        return True
    if parsed.printed.has_heading or parsed.printed.classes:
        return False
    if y is not None:
        return are_amounts(y)
    values = [prediction.value for prediction in parsed.predictions]
    has_fraction = any(isinstance(value, float) and not value.is_integer() for value in values)
    return has_fraction and not any(isinstance(value, str | bool) for value in values)


def _named_labels(parsed: ParsedText, name: str) -> pd.Series:
    """Return the classes in the text's "Classes:" line, or else all that its rules predict."""
    if parsed.adds_amounts:
        return pd.Series([0.0])
    named: Sequence[Label] = parsed.printed.classes or [each.value for each in parsed.predictions]
    if parsed.is_card and all(not isinstance(label, str) and label in (0, 1) for label in named):
        kind = type(named[0]) if named else int
        named = kind(0), kind(1)
    if any(isinstance(label, str) for label in named):
        named = texts = [label if isinstance(label, str) else label_text(label) for label in named]
        spellings: dict[str, str] = {}
        for text in () if parsed.printed.classes else texts:  # "Bad" may be a slip for "bad".
            if (first := spellings.setdefault(text.casefold(), text)) != text:
                raise RuletreeError(
                    f"{first!r} and {text!r} could be one class or two. Spell them alike, or "
                    "give y."
                )
    return pd.Series(sorted_labels(named, name), dtype=object)


def _read_prediction(written: WrittenPrediction, target: Outcome, parsed: ParsedText) -> Label:
    try:
        return target.read_prediction(written.value)
    except RuletreeError as error:
        raise parsed.error(error, written.at) from None


def _build_list(parsed: ParsedText, target: Outcome) -> RuleSet:
    shown = [_read_prediction(written, target, parsed) for written in parsed.predictions]
    # The note of unrounded predictions goes by the printed numbers of the rules, and then the rest.
    unrounded = dict(enumerate(parsed.printed.unrounded, 1))
    numbers = [*(rule.number or 0 for rule in parsed.rules), len(unrounded)]
    pairs = zip(numbers, parsed.predictions, strict=True)
    noted = [unrounded.get(number) if written.is_number else None for number, written in pairs]
    target, (*predictions, default) = target.read_unrounded(shown, noted)
    rules = map(Rule, (rule.conditions for rule in parsed.rules), predictions)
    return RuleSet(tuple(rules), Rule((), default), parsed.schema, target)


def _build_card(parsed: ParsedText, target: Outcome) -> Scorecard:
    assert parsed.cut_off is not None
    if parsed.positive is None and set(target.classes) != {0, 1}:
        raise parsed.error('The cut-off must say what it gives, as in "CUT-OFF 3 gives bad".')
    if len(target.classes) == 1 and parsed.default is None:
        raise parsed.error('A scorecard needs its other class too, as in "OTHERWISE good".')
    positive = 1 if parsed.positive is None else _read_prediction(parsed.positive, target, parsed)
    if parsed.default is not None and _read_prediction(parsed.default, target, parsed) == positive:
        raise parsed.error("Both sides of the cut-off give the same class.", parsed.default.at)
    if parsed.higher_is_safer:  # Then the cut-off's class is the one without the risk.
        positive = next(label for label in target.classes[::-1] if label != positive)
    knockouts = tuple(
        Rule(own.conditions, _read_prediction(own.prediction, target, parsed))
        for own in parsed.knockouts
    )
    card = Scorecard(
        *_rules_and_points(parsed.lines, positive),
        parsed.schema,
        target,
        pos_label=positive,
        cut_off=parsed.cut_off,
        stated_risks=tuple(parsed.stated_risks),
        prevalence=parsed.printed.prevalence,
        base_points=cast(int, parsed.base),
        higher_is_safer=parsed.higher_is_safer,
        knockouts=knockouts,
    )
    for lower, upper in pairwise(card.stated_risks):
        if upper.risk < lower.risk:
            parsed.doubts.append(
                f"The stated risk falls from a total of {lower.totals_text} to one of "
                f"{upper.totals_text}. Check it against its source."
            )
    return card


def _build_number_card(parsed: ParsedText, target: Outcome) -> NumberScorecard:
    """Build a card on which, unless the text says otherwise, a missing value has no units."""
    sloped = [line for line in parsed.lines if line.slopes]
    slopes = sorted((own for line in sloped for own in line.slopes), key=lambda own: -own.low)
    stand_ins = {own.column: own.low for own in slopes} | parsed.stand_ins

    def completed(line: Line) -> Line:
        own = (slope._replace(if_missing=stand_ins[slope.column]) for slope in line.slopes)
        return line._replace(slopes=tuple(own))

    return NumberScorecard(
        *_rules_and_points([line for line in parsed.lines if not line.slopes], 0),
        parsed.schema,
        target,
        base_value=parsed.base,
        slopes=tuple(map(completed, sloped)),
    )


def _rules_and_points(lines: Sequence[Line], prediction: Label) -> tuple[tuple[Rule, ...], Any]:
    """Drop the lines of 0 points, but keep enough for a column to have two lines, as bands."""

    def columns(line: Line) -> frozenset[str]:
        return frozenset(condition.column for condition in line.conditions)

    n_kept = Counter(columns(line) for line in lines if line.points)
    kept = []
    for line in lines:
        if not line.points:
            if n_kept[columns(line)] >= 2:
                continue
            n_kept[columns(line)] += 1
        kept.append(line)
    return tuple(Rule(own.conditions, prediction) for own in kept), [own.points for own in kept]


# Restoring the printed counts and risks.


def _is_unchanged(model: RuleSet | Card, parsed: ParsedText) -> bool:
    own_hash = rules_hash(model) if isinstance(model, RuleSet) else model.lines_hash
    return own_hash == parsed.printed.rules_hash


def _with_own_figures(model: RuleSet | Card, parsed: ParsedText, X: Table) -> RuleSet | Card:
    """Return the model with its printed counts and risks if the hashes match, else warn."""
    # Encoding warns of the values that a line "Known values of …" leaves out.
    model.schema.encode(X, model.used_columns, is_not_columns=model.is_not_columns)
    counts = [*(written.summary for written in parsed.predictions), *parsed.printed.total_lines]
    has_figures = parsed.printed.curve is not None or parsed.printed.error_ranges
    if not (has_figures or any(match and match["rows"] for match in counts)):
        return model
    found: RuleSet | Card | None = None
    if _is_unchanged(model, parsed):
        with suppress(RuletreeError):  # Edited figures need not even add up.
            if isinstance(model, RuleSet):
                found = _counted_list(model, parsed)
            elif isinstance(model, Scorecard):
                found = _counted_card(model, parsed)
            elif isinstance(model, NumberScorecard):
                card = replace(model, error_ranges=tuple(parsed.printed.error_ranges))
                found = card if card.ranges_hash == parsed.printed.figures_hash else None
    if found is None:
        warn(
            "The text's counts and risks were dropped, since nothing shows that they are still "
            "those of its rules. For fresh ones, give y or use recount."
        )
    return model if found is None else found


def _counted_list(model: RuleSet, parsed: ParsedText) -> RuleSet | None:
    """Return the rules with their printed counts, or None if those do not match their hash."""
    target, by_class = model.target, parsed.printed.by_class
    summaries, nouns = [], set()
    for rule, written in zip(model.with_default, parsed.predictions, strict=True):
        summary, noun = _summary_of(written, rule.prediction, target)
        summaries.append(summary)
        nouns.add(noun)
    # Notes have the figures where a rule's own line is not enough.
    counts = by_class.get("rows by class") or [summary.counts for summary in summaries]
    probabilities = by_class.get("probabilities") or [own.probabilities for own in summaries]
    if not len(counts) == len(probabilities) == len(summaries):
        return None
    if set(map(len, counts)) != {len(target.classes)} or not np.isfinite(counts).all():
        return None
    totals = np.sum(counts, axis=0)
    rules = []
    for rule, summary, own, shown in zip(
        model.with_default, summaries, counts, probabilities, strict=True
    ):
        summary = replace(summary, counts=own)
        if totals.sum() > 0:
            shown = shown or tuple(target.smoothed_output(np.array(own), totals))
            summary = replace(summary, weight=sum(own), probabilities=shown)
        rules.append(replace(rule, evidence=Evidence(**vars(summary))))
    target = replace(_counted_in(target, " ".join(nouns)), is_shrunk=any(probabilities))
    counted = RuleSet(tuple(rules[:-1]), rules[-1], model.schema, target)
    return counted if figures_hash(counted) == parsed.printed.figures_hash else None


def _summary_of(
    written: WrittenPrediction, prediction: Label, target: Outcome
) -> tuple[Summary, str]:
    """Return the figures in the brackets after a prediction, and what they call the rows."""
    words = written.summary.groupdict() if written.summary else {}
    figure = number_of(words["figure"]) if words.get("figure") else None
    summary = target.read_summary(prediction, number_of(words.get("rows") or "0"), figure)
    if words.get("percent"):
        share = share_of(words["percent"])
        shares = [share if each == prediction else 1 - share for each in target.classes]
        summary = replace(summary, probabilities=tuple(np.round(shares, 12)))
    return summary, words.get("noun") or ""


def _counted_in(target: Outcome, wording: str) -> Outcome:
    """Return the target, marked as weighted if the printed counts say "weighted" or "effective"."""
    is_effective = "effective training" in wording
    weighted = is_effective or "weighted training" in wording
    return replace(target, weighted=weighted, has_sampling_weights=is_effective)


def _counted_card(card: Scorecard, parsed: ParsedText) -> Scorecard | None:
    """Return the scorecard with its printed risk curve and counts, or None if the hash differs."""
    printed = parsed.printed
    if card.knockouts:
        target = _counted_in(card.target, printed.table_header.lower())
        evidence = (
            Evidence(**vars(_summary_of(own.prediction, card.pos_label, target)[0]))
            for own in parsed.knockouts
        )
        pairs = zip(card.knockouts, evidence, strict=True)
        rules = tuple(replace(rule, evidence=own) for rule, own in pairs)
        card = replace(card, target=target, knockouts=rules)
    if printed.curve is not None and not card.stated_risks:
        intercept, slope = printed.curve
        card = replace(card, intercept=intercept, slope=slope, curve=printed.curve_shape)
    table = [printed.table_header, *(line[0] for line in printed.total_lines)]
    if card_figures_hash(card, table) != printed.figures_hash:
        return None
    reached = [line for line in printed.total_lines if number_of(line["rows"] or "0") > 0]
    if not reached or any(line["high"] for line in reached):  # A range of totals cannot be split.
        return card
    counts = TotalCounts(
        tuple(int(line["low"]) for line in reached),
        tuple(number_of(line["rows"]) for line in reached),
        tuple(number_of(line["events"]) for line in reached),
    )
    target = _counted_in(card.target, printed.table_header.lower())
    return replace(card, target=target, counts=counts)
