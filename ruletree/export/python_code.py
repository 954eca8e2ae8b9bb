"""A model as one Python function that decides as `predict` does.

The user's text appears only in literals, through `repr`, and in comments, through `_comment`. Each
rule is an `if` of its own, since Python limits both nesting and the length of an `elif` chain.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

from ruletree._base.wording import exact_text
from ruletree.columns.column import Column
from ruletree.columns.schema import Schema
from ruletree.export.conditions import date_number, spelled_out
from ruletree.export.exportable import heading_of, risks_by_total, warn_of_differences, writer_for
from ruletree.model.core.condition import Condition
from ruletree.model.core.form import evidence_text
from ruletree.model.core.predictor import OwnModel, Predictor, predictor_of
from ruletree.model.core.region import Region
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.card import Card
from ruletree.model.sums.lines import Slope
from ruletree.model.sums.scorecard import Scorecard
from ruletree.outcomes.outcome import Summary

_INDENT = "    "
_WIDTH = 88  # Inside two functions, this makes lines of at most 96.
_IMITATION_NOTICE = "This is an imitation of another model, not that model."


def to_python(model: OwnModel) -> str:
    """Write the source of one function, `predict(row)`, for the standard library alone.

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
        {'prediction': 'no', 'probabilities': {'no': 0.602, 'yes': 0.398}, 'rule': 1}
    """
    predictor = predictor_of(model)
    write = writer_for(
        predictor, {DecidedByOneRule: _rule_lines, Scorecard: _scorecard_lines, Card: _lookup_lines}
    )
    warn_of_differences(predictor, "Python code")
    decision, decider = write(predictor)
    readers = _needed_readers(predictor)
    modules = re.findall(r"\b(datetime|decimal|math|re)\.", "".join(readers))
    blocks = [
        _docstring(predictor, decider),
        sorted({f"import {module}" for module in modules}),
        _markers(predictor),
        [_comment(heading_of(predictor)), "def decide(x):", *_indented(decision)],
        *(reader.strip().split("\n") for reader in readers),
        _reading_lines(predictor),
        ['return answer if details else answer["prediction"]'],
    ]
    return "\n".join(["def predict(row, *, details=False):", *_indented(_spaced(blocks)), ""])


def _docstring(model: Predictor, decider: str) -> list[str]:
    details = (f", the {name} (None if unknown)" for name in model.target.output_details(Summary()))
    return [
        '"""The prediction for one row, a mapping from column names to values.',
        "",
        *([_IMITATION_NOTICE, ""] if model.target.imitates else []),
        "None, NaN, and pandas' NA and NaT are missing values. With `details`, it gives a dict of",
        f"the prediction{''.join(details)} and {decider}.",
        '"""',
    ]


def _markers(model: Predictor) -> list[str]:
    if not model.needed_columns:
        return []
    lines = ['MISSING = float("nan")  # It fails every comparison.']
    if any(column.has_categories for column in model.needed_columns):
        lines.append("UNKNOWN = object()  # A category that the model never saw.")
    return lines


# Each writer returns the body of `decide`, and a phrase such as "the total" for the docstring.


def _rule_lines(model: DecidedByOneRule) -> tuple[list[str], str]:
    def block(title: str, number: int, rule: Rule) -> list[str]:
        details = model.target.output_details(rule.evidence)
        fields = {"prediction": rule.prediction, **details, "rule": number}
        lines = _bracketed("return dict(", [f"{key}={own!r}" for key, own in fields.items()], ")")
        if number:
            lines = [*_if_lines(rule.conditions, model.schema), *_indented(lines)]
        return [_comment(f"{title} ({evidence_text(rule, model.target)})"), *lines]

    *rules, default = model.listed_rules
    blocks = [block(f"Rule {number}", number, rule) for number, rule in enumerate(rules, 1)]
    return _spaced([*blocks, block("Otherwise", 0, default)]), "the rule (0 is the default)"


def _total_blocks(card: Card) -> list[list[str]]:
    blocks = [[f"total = {int(card.base) if card.has_whole_totals else card.base!r}"]]
    for item in card.items:
        block = []
        for line in item.lines:
            value = " * ".join([repr(abs(line.points)), *map(_units, line.slopes)])
            addition = f"total {'-=' if line.points < 0 else '+='} {value}"
            tests = _if_lines(line.conditions, card.schema) if line.conditions else []
            block += [*tests, _INDENT * bool(tests) + addition]
        blocks.append(block)
    return blocks


def _units(slope: Slope) -> str:
    value = f"x[{slope.column!r}]"
    known = f"{slope.if_missing!r} if {value} is MISSING else {value}"
    return f"(min(max({known}, {slope.low!r}), {slope.high!r}) - {slope.low!r})"


def _lookup_lines(card: Card) -> tuple[list[str], str]:
    entries = [f"{total}: {risk!r}" for total, risk in card.lookup().items()]
    ending = (
        _bracketed("prediction = {", entries, "}[total]") if entries else ["prediction = total"]
    )
    ending.append("return dict(prediction=prediction, total=total)")
    return _spaced([*_total_blocks(card), ending]), "the total"


def _scorecard_lines(card: Scorecard) -> tuple[list[str], str]:
    ending = [
        f"prediction = {card.high_label!r} if total >= {card.cut_off} else {card.low_label!r}"
    ]
    if risks := risks_by_total(card):
        entries = [f"{total}: {risk!r}" for total, risk in risks.items()]
        ending += _bracketed("risk = {", entries, "}[total]")
        names = {card.pos_label: "risk", card.neg_label: "1 - risk"}
        entries = [f"{label!r}: {names[label]}" for label in card.target.classes]
        ending += _bracketed("probabilities = {", entries, "}")
    else:
        ending.append("probabilities = None")
    last = "total=total, knockout=0" if card.knockouts else "total=total"
    ending.append(f"return dict(prediction=prediction, probabilities=probabilities, {last})")
    blocks = _total_blocks(card)
    for number, rule in enumerate(card.knockouts, 1):
        shares = dict(
            zip(card.target.classes, card.knockout_outputs[number - 1].tolist(), strict=True)
        )
        fields = [f"prediction={rule.prediction!r}", f"probabilities={shares if risks else None!r}"]
        answer = _bracketed("return dict(", [*fields, "total=total", f"knockout={number}"], ")")
        blocks.append([*_if_lines(rule.conditions, card.schema), *_indented(answer)])
    return _spaced([*blocks, ending]), "the total" + " and any knock-out" * bool(card.knockouts)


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
    test = spelled_out(condition, column)
    if not test.is_bound:
        return f"{value} is MISSING" if test.missing_passes else f"{value} is not MISSING"
    threshold = exact_text(test.threshold)
    if column.is_date:
        number = date_number(test.threshold)
        threshold = test.operand_text.replace("-", "_") if number >= 1000_00_00 else str(number)
    comparison = f"{value} {test.operator} {threshold}"
    return f"({comparison} or {value} is MISSING)" if test.missing_passes else comparison


def _membership(value: str, condition: Condition, column: Column) -> str:
    """Write a test such as `x['c'] in {'a', MISSING}`, listing MISSING and UNKNOWN as needed."""
    region = Region.of(condition, column)
    lists_passing = condition.operator != "not in"
    categories = (region.categories or ()) if lists_passing else condition.operand
    listed = [repr(category) for category in sorted(categories, key=column.codes.__getitem__)]
    markers = {"MISSING": region.missing, "UNKNOWN": region.has_unknown}
    listed += [marker for marker, passes in markers.items() if passes == lists_passing]
    if not listed:
        return str(not lists_passing)
    if lists_passing and len(listed) == 1:
        return f"{value} == {listed[0]}"
    return f"{value} {'in' if lists_passing else 'not in'} {{{', '.join(listed)}}}"


def _comment(text: str) -> str:
    """Return the text as a Python comment, with line breaks and unprintable characters escaped."""
    return "# " + "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _bracketed(opening: str, entries: Sequence[str], closing: str) -> list[str]:
    """Write the entries on one line if they fit, and else each on its own."""
    line = f"{opening}{', '.join(entries)}{closing}"
    if len(line) <= _WIDTH:
        return [line]
    return [opening, *_indented(f"{entry}," for entry in entries), closing]


def _indented(lines: Iterable[str]) -> list[str]:
    return [_INDENT + line if line else "" for line in lines]


def _spaced(blocks: Iterable[list[str]]) -> list[str]:
    """Join blocks of lines, with an empty line between each two."""
    return list(chain.from_iterable(["", *block] for block in blocks if block))[1:]


def _reading_lines(model: Predictor) -> list[str]:
    """Write the code that reads every needed column, so any bad value is refused, then decides."""
    lines = ["values = {}"]
    for column in model.needed_columns:
        name = repr(column.name)
        if model.is_density:
            lines.append(f"present({name})")
        if column.has_categories:
            known = list(map(repr, column.categories))
            codes = f", codes={dict(column.recoded)!r}" if column.recoded else ""
            lines += _bracketed(f"values[{name}] = category({name}, [", known, f"]{codes})")
            continue
        missing = [date_number(code) if column.is_date else code for code in column.missing_numbers]
        options = f", missing={missing!r}" if missing else ""
        if model.schema.allows_infinity and not column.is_date:
            options += ", allows_infinity=True"
        lines.append(f"values[{name}] = {'day' if column.is_date else 'number'}({name}{options})")
    return [*lines, "answer = decide(values)"]


def _needed_readers(model: Predictor) -> list[str]:
    """Return the source of each inner function that the model needs in order to read a row."""
    columns = model.needed_columns
    as_printed = "" if model.schema.widens_float32 else _FLOAT32_AS_PRINTED
    is_needed = {
        _CELL.replace("    is_marker =", f"{as_printed}    is_marker ="): bool(columns),
        _PRESENT: model.is_density,
        _NUMBER: any(not (column.is_date or column.has_categories) for column in columns),
        _DAY: any(column.is_date for column in columns),
        _CATEGORY: any(column.has_categories for column in columns),
    }
    return [reader for reader in is_needed if is_needed[reader]]


# These read a value as `Schema.encode` does, with the standard library alone.

_CELL = """
def cell(name):
    if name not in row:
        raise KeyError(f"The row lacks the column {name!r}. Give None for a missing value.")
    value = row[name]
    is_marker = value is None or type(value).__name__ in ("NAType", "MaskedConstant")
    return MISSING if is_marker or value != value else value  # NaN and NaT equal nothing.
"""

_FLOAT32_AS_PRINTED = """\
    if type(value).__name__ in ("float32", "float16"):
        value = float(str(value))  # Its 0.4 is 0.4, and not 0.4000000059604645.
"""

_PRESENT = """
def present(name):
    if cell(name) is MISSING:
        raise ValueError(f"Column {name!r} has a missing value, which has no density.")
"""

_NUMBER = """
def number(name, allows_infinity=False, missing=()):
    value = cell(name)
    try:
        if type(value).__name__.startswith(("datetime", "timedelta", "complex")):
            raise TypeError  # NumPy would make a float of it.
        result = float(value)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"Column {name!r} must hold a number or None, not {value!r}.") from None
    if math.isinf(result) and not allows_infinity:
        raise ValueError(f"Column {name!r} must hold a finite number, not {value!r}.")
    return MISSING if math.isnan(result) or result in missing else result
"""

_DAY = r'''
def day(name, missing=()):
    """2024_01_31 for any time on that day, by the clock of its own time zone."""
    value = cell(name)
    if value is MISSING or (isinstance(value, str) and value in ("", "NaT")):
        return MISSING
    if not isinstance(value, datetime.date):
        try:
            if not re.fullmatch(r"\d{4}-\d\d-\d\d([T ].+)?", str(value)):
                raise ValueError
            value = datetime.datetime.fromisoformat(str(value))
        except ValueError:
            wanted = "a date, such as 2024-01-31, or None"
            raise ValueError(f"Column {name!r} must hold {wanted}, not {value!r}.") from None
    result = value.year * 10_000 + value.month * 100 + value.day
    return MISSING if result in missing else result
'''

_CATEGORY = """
def category(name, known, codes=None):
    value = cell(name)
    if value is MISSING:
        return MISSING
    if type(value).__hash__ is None:
        raise ValueError(f"Column {name!r} must hold a category or None, not {value!r}.")
    if type(value).__name__ == "Interval":  # A band of pandas.cut, whose ends may gain ".0".
        band = str(value).replace(".0,", ",").replace(".0]", "]").replace(".0)", ")")
        floats = f"{band[0]}{float(value.left)}, {float(value.right)}{band[-1]}"
        return next((text for text in (str(value), band, floats) if text in known), UNKNOWN)
    if isinstance(value, decimal.Decimal):
        value = int(value) if value.is_finite() and value == int(value) else float(value)
    elif hasattr(value, "item"):  # A NumPy scalar.
        value = value.item()
    if value in known:
        return value
    if spelling(value) in (codes or ()):
        return MISSING if codes[spelling(value)] is None else codes[spelling(value)]
    if isinstance(value, bool) and str(value) in known:
        return str(value)
    for other in known:  # The text "7" is the category 7, and the other way round.
        if isinstance(other, str) != isinstance(value, str) and spelling(other) == spelling(value):
            return other
    return UNKNOWN

def spelling(value):
    if isinstance(value, float) and (value == 0 or 1e-7 <= abs(value) < 1e16):
        return format(decimal.Decimal(repr(value + 0.0)), "f").removesuffix(".0")
    if not isinstance(value, (str, int, float)):
        return None
    text = str(value)
    return text.lower() if text.lower() in ("true", "false") else text
"""
