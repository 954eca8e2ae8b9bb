"""What a proof about imported models owes to their originals."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.tables import Table
from ruletree._base.wording import exact_text, join_words, one_line
from ruletree.columns.schema import Schema
from ruletree.importers.ensembles.original import Original
from ruletree.importers.foreign_splits import FLOAT32_INTEGERS
from ruletree.importers.split_probe import quietly
from ruletree.model.core.condition import Condition, bound_condition
from ruletree.model.core.predictor import Predictor
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.ensemble_schema import EnsembleSchema, Reading, reading_of
from ruletree.proofs.assumptions import Assumptions, Ranges


def assumptions_for(
    schema: Schema,
    ranges: Ranges | None,
    complete_rows: bool,
    originals: Sequence[Original],
    models: Sequence[Predictor] = (),
) -> Assumptions:
    """The user's, that no row is one that an original would refuse, and how `models` read rows."""
    never_missing: set[str] = set()
    never_unknown: set[str] = set()
    for original in originals:
        columns = original.ensemble.schema.columns
        never_missing.update(columns[at].name for at in original.refuses_missing)
        never_unknown.update(columns[at].name for at in original.refuses_unknown)
    # Leaving out single numbers would break up the regions that a comparison of rules lists.
    strict = [model for model in models if len(models) == 1 or isinstance(model, Ensemble)]
    return replace(
        Assumptions.checked(schema, ranges, complete_rows),
        never_missing=tuple(name for name in schema.positions if name in never_missing),
        never_unknown=tuple(name for name in schema.positions if name in never_unknown),
        missing_codes=tuple(own for model in strict for own in _missing_codes(model)),
        notes=tuple(dict.fromkeys(note for model in models for note in _reading_notes(model))),
    )


def _missing_codes(model: Predictor) -> Iterator[tuple[Condition, ...]]:
    for column in model.needed_columns:
        for code in column.missing_numbers:
            yield bound_condition(column, ">=", code), bound_condition(column, "<=", code)
    if isinstance(model.schema, EnsembleSchema) and (ends := model.schema.missing_range):
        for column in model.needed_columns:
            if not column.has_categories:
                yield Condition(column.name, ">=", ends[0]), Condition(column.name, "<=", ends[1])


def _reading_notes(model: Predictor) -> Iterator[str]:
    """Where the model's tests get another value than the row has."""

    def listed(positions: Iterable[int]) -> str:
        used = (model.schema.columns[at].name for at in positions if at in model.used_columns)
        return join_words(map(one_line, used), "and")

    for column in model.needed_columns:
        if column.missing_numbers:
            codes = join_words(map(column.value_text, column.missing_numbers), "or")
            yield f"{codes} in {one_line(column.name)} is a missing value"
    reading = reading_of(model.schema) or Reading()
    if reading.missing_code is not None:
        yield f"{exact_text(reading.missing_code)} is a missing value, and never a number"
    if reading.may_have_missing_code:
        yield "the model was not fitted with a number for a missing value"
    if set(reading.code_columns).intersection(model.used_columns):
        yield f"the codes in {listed(reading.code_columns)} are whole numbers"
    large = [
        at for at, low, high in reading.threshold_ranges if max(-low, high) >= FLOAT32_INTEGERS
    ]
    if large and isinstance(model, Ensemble) and model.origin.library == "lightgbm":
        how = "in" if reading.is_for_integer_arrays else "in anything but"
        yield f"LightGBM gets {listed(large)} {how} an array of integers, which is read as float32"


def as_the_models_take(
    counterexample: pd.DataFrame, X: Table | None, originals: Sequence[Original]
) -> pd.DataFrame:
    """With pandas' category types where boosters need them. Each original has scored the rows."""
    types = dict(X.dtypes) if isinstance(X, pd.DataFrame) else {}
    for original in originals:
        columns = original.ensemble.schema.columns
        types |= {columns[at].name: own for at, own in original.inputs.category_types.items()}
        rows = quietly(original.ensemble.encode, counterexample)
        try:
            agrees = original.agrees_on(rows.values)
        except original.refusals:  # A category that only the other model of a comparison knows.
            continue
        if not agrees:
            raise RuletreeError(
                f"The import and the original differ on {counterexample.to_dict('list')}. "
                "Give rows X of the types that the model is used with."
            )
    typed = counterexample.copy()
    for name, values in counterexample.items():
        dtype = types.get(name)
        if isinstance(dtype, pd.CategoricalDtype) and values.dropna().isin(dtype.categories).all():
            typed[name] = values.astype(dtype)
        elif isinstance(dtype, pd.CategoricalDtype):
            typed[name] = values.astype("category")
        elif values.dtype == object:
            typed[name] = values.where(values.notna(), float("nan"))  # An imputer overlooks None.
    return typed
