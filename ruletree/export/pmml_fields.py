"""A model's columns as PMML fields, and its conditions as predicates on them.

Only the types `double` and `string` are used for inputs. pypmml reads a null `integer` or `boolean`
as a value, and every ISO `date` as missing.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from xml.etree.ElementTree import Element

from ruletree._base.errors import RuletreeError
from ruletree._base.series import EXACT_INTEGERS
from ruletree._base.wording import Label, date_text, exact_text
from ruletree.columns.column import Column
from ruletree.export.codes import code_number, meanings_of
from ruletree.export.days import date_number, on_whole_day
from ruletree.export.naming import free_name
from ruletree.model.core.condition import Condition
from ruletree.model.core.predictor import Predictor
from ruletree.model.core.region import Region

_OPERATORS = {"<": "lessThan", "<=": "lessOrEqual", ">": "greaterThan", ">=": "greaterOrEqual"}
_BOOLEAN_SPELLINGS = {
    True: ("true", "True", "TRUE", "1", "1.0"),
    False: ("false", "False", "FALSE", "0", "0.0"),
}
# It has no square brackets, at which pypmml can cut the text of a Constant short.
_ISO_DATE = r"^\d{4}-(?!00)(0\d|10|11|12)-(?!00)(0\d|1\d|2\d|30|31)((T| ).*)?$"
# Engines differ on an Array's escapes, and XML changes the line ends in an element's text.
_UNSAFE_IN_ARRAY = re.compile(r'^$|["\\\t\n\r]')


def element(tag: str, /, *children: Element, text: str | None = None, **given: Label) -> Element:
    """An XML element. Its other keywords are its attributes."""
    made = Element(tag, {name: value_text(value) for name, value in given.items()})
    made.extend(children)
    made.text = text
    return made


def value_text(value: Label) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return exact_text(value) if isinstance(value, float) else str(value)


def fit_doubles(labels: Iterable[Label]) -> bool:
    """Whether all are numbers that a double holds exactly."""
    return all(
        type(label) is float or (type(label) is int and abs(label) < EXACT_INTEGERS)
        for label in labels
    )


class Fields:
    """The fields of one model's document."""

    def __init__(self, model: Predictor) -> None:
        self._schema = model.schema
        self._columns = model.needed_columns
        if any(not column.name for column in self._columns):
            raise RuletreeError("The model uses a column without a name, which PMML cannot have.")
        self._taken = list(model.schema.positions)
        self._date_fields = {
            column.name: self.new_name(f"{column.name} as yyyymmdd")
            for column in self._columns
            if column.is_date
        }
        self._number_columns = {
            column.name
            for column in self._columns
            if not column.is_date and fit_doubles(column.categories)
        }

    def new_name(self, wanted: str) -> str:
        """A name that no column has, nor any field so far."""
        name = free_name(wanted, self._taken)
        self._taken.append(name)
        return name

    def data_fields(self) -> list[Element]:
        return [self._data_field(column) for column in self._columns]

    def mining_schema(self, target: str) -> Element:
        inputs = [element("MiningField", name=column.name) for column in self._columns]
        predicted = element("MiningField", name=target, usageType="target")
        return element("MiningSchema", *inputs, predicted)

    def transformations(self) -> list[Element]:
        """The LocalTransformations, if any column holds dates."""
        derived = [_date_field(name, source) for source, name in self._date_fields.items()]
        return [element("LocalTransformations", *derived)] if derived else []

    def dates_are_readable(self) -> Element | None:
        """False for a row with other text for a date, which must not pass for a missing value."""
        tests = [
            _joined("or", [_simple(source, "isMissing"), _simple(name, "isNotMissing")])
            for source, name in self._date_fields.items()
        ]
        return _joined("and", tests) if tests else None

    def predicate(self, conditions: Iterable[Condition]) -> Element:
        """True for a row that passes them all, and otherwise false or unknown."""
        return _joined("and", [self._condition(condition) for condition in conditions])

    def _data_field(self, column: Column) -> Element:
        # It lists no valid values. An unseen category would be invalid, and it must stay a value.
        if column.name in self._number_columns:
            optype = "categorical" if column.has_categories else "continuous"
            # JPMML would call a NaN invalid.
            codes = ["NaN", *map(exact_text, column.missing_numbers), *column.recoded]
            values = [element("Value", value=code, property="missing") for code in codes]
            return element("DataField", *values, name=column.name, optype=optype, dataType="double")
        texts = _spellings(column.categories)
        if len(set(texts)) < len(texts):
            raise RuletreeError(
                f"Column {column.name!r} has two categories that are written alike, which PMML "
                "cannot tell apart."
            )
        # An engine turns a NaN among texts into the text "NaN".
        missing_texts = ["NaN", "NaT", ""] if column.is_date else ["NaN"]
        missing_texts += _code_spellings(column, [None])
        for day in map(date_text, column.missing_numbers):
            missing_texts += [day, f"{day}T00:00:00", f"{day} 00:00:00"]
        values = [
            element("Value", value=text, property="missing")
            for text in missing_texts
            if text not in texts
        ]
        return element(
            "DataField", *values, name=column.name, optype="categorical", dataType="string"
        )

    def _condition(self, condition: Condition) -> Element:
        column = self._schema[condition.column]
        field = self._date_fields.get(column.name, column.name)
        if column.has_categories:
            region = Region.of(condition, column)
            inside = region.categories or frozenset()
            if region.has_unknown:
                passing = self._is_among(column, column.codes.keys() - inside, is_negated=True)
            else:
                passing = self._is_among(column, inside, is_negated=False)
        elif condition.is_bound:
            bound = on_whole_day(condition)
            threshold = date_number(bound.threshold) if column.is_date else bound.threshold
            passing = _simple(field, _OPERATORS[bound.operator], value=threshold)
        else:
            return _simple(field, "isMissing" if condition.missing_passes else "isNotMissing")
        if condition.missing_passes:
            return _joined("or", [passing, _simple(field, "isMissing")])
        return passing

    def _is_among(self, column: Column, categories: Collection[Label], is_negated: bool) -> Element:
        """Negated or not, a missing value does not pass."""
        name = column.name
        if not categories:
            return _simple(name, "isNotMissing") if is_negated else element("False")
        texts = _spellings(sorted(categories, key=column.codes.__getitem__))
        texts = list(dict.fromkeys(texts + _code_spellings(column, categories)))
        if name in self._number_columns:  # Even for one, as pypmml misreads `equal` on these.
            return _set(name, "real", texts, is_negated)
        listed = [text for text in texts if not _UNSAFE_IN_ARRAY.search(text)]
        if len(listed) == 1:
            listed = []
        in_array = set(listed)
        operator = "notEqual" if is_negated else "equal"
        tests = [_simple(name, operator, value=text) for text in texts if text not in in_array]
        if listed:
            tests.insert(0, _set(name, "string", [f'"{text}"' for text in listed], is_negated))
        return _joined("and" if is_negated else "or", tests)


def _spellings(categories: Iterable[Label]) -> list[str]:
    """The texts that stand for these categories. A Boolean has several."""
    texts: list[str] = []
    for category in categories:
        if isinstance(category, bool):
            texts += _BOOLEAN_SPELLINGS[category]
        else:
            texts.append(value_text(category))
    return texts


def _code_spellings(column: Column, meant: Collection[Label | None]) -> list[str]:
    """The texts of the codes for these categories. An engine writes the double 1 as "1.0"."""
    codes = [code for code, meaning in meanings_of(column).items() if meaning in meant]
    numbers = [number for number in map(code_number, codes) if number is not None]
    return list(dict.fromkeys([*codes, *map(str, numbers)]))


def _simple(field: str, operator: str, **value: Label) -> Element:
    return element("SimplePredicate", text=None, field=field, operator=operator, **value)


def _set(field: str, kind: str, entries: Sequence[str], is_negated: bool) -> Element:
    array = element("Array", text=" ".join(entries), type=kind, n=len(entries))
    operator = "isNotIn" if is_negated else "isIn"
    return element("SimpleSetPredicate", array, field=field, booleanOperator=operator)


def _joined(operator: str, predicates: Sequence[Element]) -> Element:
    if not predicates:
        return element("True" if operator == "and" else "False")
    if len(predicates) == 1:
        return predicates[0]
    return element("CompoundPredicate", *predicates, booleanOperator=operator)


def _date_field(name: str, source: str) -> Element:
    """20240131 for "2024-01-31T23:00-05:00". It is missing unless the text starts with a date."""

    def applied(function: str, argument: Element, *constants: str | int) -> Element:
        typed = [
            element("Constant", text=str(c), dataType="string" if type(c) is str else "integer")
            for c in constants
        ]
        return element("Apply", argument, *typed, function=function)

    text = element("FieldRef", field=source, mapMissingTo="missing")  # `matches` needs a value.
    digits = applied("replace", applied("substring", text, 1, 10), "(.*)-(.*)-(.*)", "$1$2$3")
    number = element("Apply", applied("matches", text, _ISO_DATE), digits, function="if")
    return element("DerivedField", number, name=name, optype="continuous", dataType="double")
