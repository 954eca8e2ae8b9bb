"""`parse_rules` and `parse_claim`."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.tables import Table, as_table
from ruletree.columns.schema import MissingCounts, Schema
from ruletree.data.inference import ColumnSelection, learn_schema
from ruletree.data.per_row import as_targets
from ruletree.language.alternatives import resolved_conjunction
from ruletree.language.building import built_card, built_rules
from ruletree.language.claim import Claim, target_column
from ruletree.language.conditions import ConditionReader
from ruletree.language.cursor import WORD_END, Cursor
from ruletree.language.draft import Draft, DraftRule
from ruletree.language.figures import has_figures, is_unchanged, with_printed_figures
from ruletree.language.outcomes import Consequent
from ruletree.language.printed import has_check, has_heading
from ruletree.language.statements import StatementReader
from ruletree.language.targets import holds_numbers, target_of
from ruletree.language.vocabulary import VALUE_END, Vocabulary
from ruletree.learn.recounting import recount
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.scorecard import Scorecard
from ruletree.outcomes.classes.outcome import learn_classes
from ruletree.outcomes.outcome import Outcome


def parse_rules(
    text: str | Iterable[Rule],
    X: Table,
    y: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    categorical_features: ColumnSelection | None = None,
    feature_names: Iterable[object] | None = None,
) -> RuleSet | Scorecard:
    """Read a list of rules or a scorecard, as ruletree prints one or as people type one.

    Counts and risks that ruletree printed are ignored if `y` is given. Otherwise they are kept
    only if the rules are unchanged. A mistake is reported with its line and its place.

    Args:
        text: The rules. Or a list of `Rule`s, of which the last has no conditions.
        X: A table with the columns and the categories that the rules may name.
        y: The rows' true classes or numbers. With them, the rules are counted as by `recount`.
        sample_weight: The weight of each row in those counts, as for `recount`.
        categorical_features: Columns of numbers that are categories, as for the estimators.
        feature_names: Names for the columns of a table that has none.

    Returns:
        A `RuleSet`, or a `Scorecard` if the text gives points.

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
    outcomes = as_targets(y, table).rename(getattr(y, "name", None))
    if outcomes.empty:
        raise RuletreeError("The table has no rows to count the rules on.")
    model, draft = read_model(text, table, schema, outcomes)
    return counted(model, draft, table, y, sample_weight)


def read_model(
    text: str | Iterable[Rule],
    X: Table,
    schema: Schema,
    y: pd.Series | None = None,
    *,
    predicts_numbers: bool | None = None,
) -> tuple[RuleSet | Scorecard, Draft]:
    """The model without any figures, and the draft that has those of the text."""
    name = y.name if y is not None and isinstance(y.name, str) and y.name else None

    def built(draft: Draft) -> RuleSet | Scorecard:
        target = target_of(draft, y, predicts_numbers)
        if target.imitates:
            draft.schema = replace(draft.schema, allows_infinity=True)
        return built_card(draft, target) if draft.is_card else built_rules(draft, target)

    def finished(model: RuleSet | Scorecard, draft: Draft) -> tuple[RuleSet | Scorecard, Draft]:
        for doubt in dict.fromkeys(draft.doubts):
            warn(doubt)
        return model, draft

    if not isinstance(text, str):
        draft = _draft_of_rules(text, schema, name)
        return built(draft), draft
    classes = () if y is None or holds_numbers(y) else learn_classes(y, name or "class")
    amounts = y.to_numpy() if y is not None and holds_numbers(y) else ()
    if has_check(Cursor(text)):
        # Unchanged rules may name a category that these rows lack, or take numbers as codes.
        with suppress(RuletreeError):  # The second reading will say what is wrong.
            vocabulary = Vocabulary(schema, X, trusts_text=True)
            draft = StatementReader(Cursor(text), vocabulary, classes, name).read()
            draft.schema = vocabulary.schema_with_codes()
            if is_unchanged(model := built(draft), draft.printed):
                return finished(model, draft)
    vocabulary = Vocabulary(schema, X, was_printed=has_heading(Cursor(text)))
    draft = StatementReader(Cursor(text), vocabulary, classes, name, amounts).read()
    return finished(built(draft), draft)


def counted(
    model: RuleSet | Scorecard,
    draft: Draft,
    X: Table,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
) -> RuleSet | Scorecard:
    """With these rows as its training rows, also for noticing a rise in missing values."""
    rows = model.schema.encode(X, model.used_columns, warns=False)
    missing = MissingCounts.of(rows, model.used_columns)
    model = replace(model, schema=replace(model.schema, missing_in_training=missing))
    if draft.printed.has_heading:  # Rules that ruletree printed may have been learnt from these.
        model = model.with_training_hash(rows, model.target.encode(as_targets(y, X)))
    return recount(model, X, y, sample_weight=sample_weight)


def _with_own_figures(model: RuleSet | Scorecard, draft: Draft, X: Table) -> RuleSet | Scorecard:
    # For its warning of the values that a line "Known values of …" leaves out.
    model.schema.encode(X, model.used_columns, is_not_columns=model.is_not_columns)
    if not has_figures(draft):
        return model
    if (with_figures := with_printed_figures(model, draft)) is not None:
        return with_figures
    warn(
        "The text's counts and risks were dropped, since nothing shows that they are still those "
        "of its rules. For fresh ones, give y or use recount."
    )
    return model


def _draft_of_rules(given: object, schema: Schema, target_name: str | None) -> Draft:
    are_numbers = isinstance(given, RuleSet) and not given.target.classes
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
    draft = Draft(
        schema,
        target_name=target_name,
        default=Consequent(default.prediction, is_number=are_numbers),
    )
    for number, rule in enumerate(listed, 1):
        try:
            for conditions in resolved_conjunction(rule.conditions, schema):
                draft.add(DraftRule(conditions, Consequent(rule.prediction)))
        except RuletreeError as error:
            raise RuletreeError(f"Rule {number}: {error}") from None
    return draft


def parse_claim(text: str, schema: Schema, target: Outcome) -> Claim:
    """One statement, such as "IF age < 18 THEN not good" or "IF age > 60 THEN amount ≤ 1000"."""
    if not isinstance(text, str):
        raise RuletreeError(f'A claim is a text such as "IF age < 18 THEN bad", not {text!r}.')
    cursor = Cursor(text)
    if not cursor.take_word("if"):
        raise cursor.expected('a claim such as "IF age < 18 THEN bad"')
    reader = ConditionReader(cursor, Vocabulary(schema, is_fixed=True))
    premises = reader.read()
    if not cursor.take(rf",?\s*then{WORD_END}"):
        raise cursor.expected("AND, OR or THEN")

    start = cursor.next_word
    column = target_column(target)
    vocabulary = Vocabulary(Schema((column,), named=True), is_fixed=True)
    predictions = ConditionReader(cursor, vocabulary)
    is_class = vocabulary.labels(column.name).take(cursor, VALUE_END) is not None
    cursor.at = start
    if not is_class and cursor.sees(r"[<>=≤≥≠]|!="):
        conclusions = predictions.comparison(column)
    elif predictions.sees_column() or (not is_class and cursor.sees(r"[^\"'\n]*?[<>=≤≥≠]")):
        conclusions = predictions.read()
    else:
        conclusions = predictions.comparison(column, implies_is=True)
    if len(conclusions) > 1:
        raise cursor.error("A claim must end in one range of numbers or one set of classes.", start)
    cursor.take(r"\.")
    if not cursor.is_at_end:
        raise cursor.expected("the end of the claim")
    return Claim(tuple(premises), conclusions[0], reader.vocabulary.schema)
