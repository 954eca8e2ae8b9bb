"""A model as one Python function that decides as `predict` does.

The user's text appears only in literals, through `repr`, and in comments, through `_comment`. Each
rule is an `if` of its own, since Python limits both nesting and the length of an `elif` chain.
"""

from collections.abc import Iterable, Sequence
from itertools import chain

from ruletree._base.wording import Label, exact_text
from ruletree.columns.column import Column
from ruletree.columns.schema import Schema
from ruletree.export import python_readers as readers
from ruletree.export.days import date_number, on_whole_day
from ruletree.export.deploying import deployable_of, heading_of, risks_by_total
from ruletree.model.core.condition import Condition
from ruletree.model.core.form import evidence_text
from ruletree.model.core.predictor import OwnModel, Predictor
from ruletree.model.core.region import Region
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.bands import card_items
from ruletree.model.sums.scorecard import Scorecard

_INDENT = "    "
_WIDTH = 88  # Inside two functions, this makes lines of at most 96.
_IMITATION_NOTICE = "This is an imitation of another model, not that model."


def to_python(model: OwnModel) -> str:
    """The source of one function, `predict(row)`, that needs only the standard library.

    It takes a mapping from column names to values, in which None, NaN, NA and NaT are missing.
    `predict(row, details=True)` gives a dict of the `prediction`, the `probabilities` by class, and
    the `rule` number, which is 0 for the default, or a scorecard's `total`.

    Args:
        model: A fitted rule, tree or scorecard estimator, or the model inside one.

    Returns:
        The text of a module, to be saved as UTF-8.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"]
        >>> module = {}
        >>> exec(rt.to_python(rt.TreeClassifier(missing="branch").fit(X, y)), module)
        >>> module["predict"]({"age": 65})
        'yes'
        >>> module["predict"]({"age": None}, details=True)
        {'prediction': 'no', 'probabilities': {'no': 1.0, 'yes': 0.0}, 'rule': 1}
    """
    exported = deployable_of(model, "Python code")
    if isinstance(exported, Scorecard):
        decision = _scorecard_lines(exported)
    else:
        decision = _rule_lines(exported.as_rules())
    needed = _needed_readers(exported)
    blocks = [
        _docstring(exported),
        sorted({statement for reader in needed for statement in reader.imports}),
        _markers(exported),
        [_comment(heading_of(exported)), "def decide(x):", *_indented(decision)],
        *(reader.source.strip().split("\n") for reader in needed),
        _reading_lines(exported),
        ['return answer if details else answer["prediction"]'],
    ]
    body = _indented(_spaced(blocks))
    return "\n".join(["def predict(row, *, details=False):", *body, ""])


def _docstring(model: Predictor) -> list[str]:
    decider = "the total" if isinstance(model, Scorecard) else "the rule (0 is the default)"
    probabilities = ", the probabilities (None if unknown)" if model.target.classes else ""
    return [
        '"""The prediction for one row, a mapping from column names to values.',
        "",
        *([_IMITATION_NOTICE, ""] if model.target.imitates else []),
        "None, NaN, and pandas' NA and NaT are missing values. With `details`, it gives a dict of",
        f"the prediction{probabilities} and {decider}.",
        '"""',
    ]


def _markers(model: Predictor) -> list[str]:
    if not model.needed_columns:
        return []
    lines = ['MISSING = float("nan")  # It fails every comparison.']
    if any(column.has_categories for column in model.needed_columns):
        lines.append("UNKNOWN = object()  # A category that the model never saw.")
    return lines


def _rule_lines(rules: RuleSet) -> list[str]:
    blocks = []
    for number, rule in enumerate(rules, 1):
        test = _if_lines(rule.conditions, rules.schema)
        heading = _comment(f"Rule {number} ({evidence_text(rule, rules.target)})")
        blocks.append([heading, *test, *_indented(_return_lines(rule, number, rules))])
    heading = _comment(f"Otherwise ({evidence_text(rules.default_rule, rules.target)})")
    return _spaced([*blocks, [heading, *_return_lines(rules.default_rule, 0, rules)]])


def _return_lines(rule: Rule, number: int, rules: RuleSet) -> list[str]:
    classes = rules.target.classes
    if not classes:
        return [f"return dict(prediction={float(rule.prediction)!r}, rule={number})"]
    shares = rule.evidence.probabilities
    probabilities = dict(zip(classes, shares, strict=True)) if shares else None
    fields = [f"prediction={rule.prediction!r}", f"probabilities={probabilities}", f"rule={number}"]
    return _bracketed("return dict(", fields, ")")


def _scorecard_lines(card: Scorecard) -> list[str]:
    blocks = [["total = 0"]]
    for item in card_items(card):
        block = []
        for line in item.lines:
            addition = f"total {'-=' if line.points < 0 else '+='} {abs(line.points)}"
            block += [*_if_lines(line.conditions, card.schema), _INDENT + addition]
        blocks.append(block)
    positive = repr(card.pos_label)
    negative = repr(card.neg_label)
    ending = [f"prediction = {positive} if total >= {card.cut_off} else {negative}"]
    if risks := risks_by_total(card):
        entries = [f"{total}: {risk!r}" for total, risk in risks.items()]
        ending += _bracketed("risk = {", entries, "}[total]")
        shares = {card.pos_label: "risk", card.neg_label: "1 - risk"}
        entries = [f"{label!r}: {shares[label]}" for label in card.target.classes]
        ending += _bracketed("probabilities = {", entries, "}")
    else:
        ending.append("probabilities = None")
    ending.append("return dict(prediction=prediction, probabilities=probabilities, total=total)")
    return _spaced([*blocks, ending])


def _if_lines(conditions: Sequence[Condition], schema: Schema) -> list[str]:
    tests = [_test(condition, schema[condition.column]) for condition in conditions]
    line = f"if {' and '.join(tests)}:"
    if len(line) <= _WIDTH or len(tests) == 1:
        return [line]
    first, *others = tests
    return ["if (", *_indented([first, *(f"and {test}" for test in others)]), "):"]


def _test(condition: Condition, column: Column) -> str:
    value = f"x[{column.name!r}]"
    if column.has_categories:
        return _membership(value, condition, column)
    if not condition.is_bound:
        return f"{value} is MISSING" if condition.missing_passes else f"{value} is not MISSING"
    bound = on_whole_day(condition)
    comparison = f"{value} {bound.operator} {_threshold(bound)}"
    return f"({comparison} or {value} is MISSING)" if bound.missing_passes else comparison


def _threshold(bound: Condition) -> str:
    if bound.scale != "date":
        return exact_text(bound.threshold)
    number = date_number(bound.threshold)
    return bound.operand_text.replace("-", "_") if number >= 1000_00_00 else str(number)


def _membership(value: str, condition: Condition, column: Column) -> str:
    if condition.operator == "not in":
        failing = _literals(condition.operand, column)
        if not condition.missing_passes:
            failing.append("MISSING")
        return f"{value} not in {{{', '.join(failing)}}}" if failing else "True"
    passing = _literals(Region.of(condition, column).categories or (), column)
    if condition.missing_passes:
        passing += ["MISSING", "UNKNOWN"]
    if len(passing) == 1:
        return f"{value} == {passing[0]}"
    return f"{value} in {{{', '.join(passing)}}}" if passing else "False"


def _literals(categories: Iterable[Label], column: Column) -> list[str]:
    return [repr(category) for category in sorted(categories, key=column.codes.__getitem__)]


def _needed_readers(model: Predictor) -> list[readers.Reader]:
    columns = model.needed_columns
    is_needed = {
        readers.CELL if model.schema.widens_float32 else readers.CELL_AS_PRINTED: bool(columns),
        readers.PRESENT: model.is_density,
        readers.NUMBER: any(not (column.is_date or column.has_categories) for column in columns),
        readers.DAY: any(column.is_date for column in columns),
        readers.CATEGORY: any(column.has_categories for column in columns),
    }
    return [reader for reader in is_needed if is_needed[reader]]


def _reading_lines(model: Predictor) -> list[str]:
    """Every needed column is read first, so a bad value is refused whichever rule decides."""
    lines = ["values = {}"]
    for column in model.needed_columns:
        name = repr(column.name)
        if model.is_density:
            lines.append(f"present({name})")
        if column.has_categories:
            known = _literals(column.categories, column)
            codes = f", codes={dict(column.recoded)!r}" if column.recoded else ""
            lines += _bracketed(f"values[{name}] = category({name}, [", known, f"]{codes})")
            continue
        missing = [date_number(code) if column.is_date else code for code in column.missing_numbers]
        options = f", missing={missing!r}" if missing else ""
        if model.schema.allows_infinity and not column.is_date:
            options += ", allows_infinity=True"
        lines.append(f"values[{name}] = {'day' if column.is_date else 'number'}({name}{options})")
    return [*lines, "answer = decide(values)"]


def _comment(text: str) -> str:
    """Whatever could end the line, or change how it looks, is spelled out."""
    return "# " + "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _bracketed(opening: str, entries: Sequence[str], closing: str) -> list[str]:
    """On one line if they fit, and else each on its own."""
    line = f"{opening}{', '.join(entries)}{closing}"
    if len(line) <= _WIDTH:
        return [line]
    return [opening, *_indented(f"{entry}," for entry in entries), closing]


def _indented(lines: Iterable[str]) -> list[str]:
    return [_INDENT + line if line else "" for line in lines]


def _spaced(blocks: Iterable[list[str]]) -> list[str]:
    """The blocks' lines, with an empty one between each two."""
    return list(chain.from_iterable(["", *block] for block in blocks if block))[1:]
