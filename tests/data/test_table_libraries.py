"""One synthetic table gives one model and one set of decisions, however it is held.

Each column starts as Python's own values. Every library builds its table from those, and the
expected model is fitted on floats, texts and days that are worked out without any of them.
"""

import csv
import io
import json
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import cycle
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ruletree as rt

pytestmark = [
    pytest.mark.filterwarnings("error::ruletree.RuletreeWarning"),
    # These tables have missing values on purpose.
    pytest.mark.filterwarnings("ignore:.* is missing (in|or unknown):ruletree.RuletreeWarning"),
    # NumPy's own fill value for a masked array does not fit in float16.
    pytest.mark.filterwarnings("ignore:overflow:RuntimeWarning:numpy.ma.core"),
]
N_ROWS = 90


@dataclass(frozen=True)
class ColumnType:
    """Six values in ascending order, or fewer, and what each library calls their type."""

    values: list
    arrow: pa.DataType
    polars: object = None
    pandas: object = object
    numpy: object = object


def integers(name):
    limits = np.iinfo(name.lower())
    step = (limits.max - limits.min) // 5
    values = [limits.min + step * index for index in range(6)]
    return ColumnType(values, getattr(pa, name.lower())(), getattr(pl, name), name, name.lower())


def floats(bits):
    values = [-2.7, 0.1, 0.2, 0.35, 0.7, 100.1]  # Each prints as itself, even in 16 bits.
    name = f"float{bits}"
    polars = getattr(pl, name.title(), None)
    return ColumnType(
        values, getattr(pa, name)(), polars, name.title() if bits > 16 else name, name
    )


def timestamps(unit, zone):
    # Just before and after midnight, on both sides of 1970 and of a change of the clocks.
    naive = [
        datetime(1969, 12, 30, 23, 59, 59),
        datetime(1969, 12, 31, 0, 0, 1),
        datetime(2024, 3, 9, 23, 30),
        datetime(2024, 3, 10, 0, 30),
        datetime(2024, 3, 11, 23, 30),
        datetime(2024, 3, 12, 0, 30),
    ]
    values = [value.replace(tzinfo=zone and ZoneInfo(zone)) for value in naive]
    polars = None if unit == "s" else pl.Datetime(unit, zone)
    pandas = pd.DatetimeTZDtype(unit, zone) if zone else f"datetime64[{unit}]"
    return ColumnType(values, pa.timestamp(unit, zone), polars, pandas, object if zone else pandas)


DECIMALS = [Decimal(text) for text in ("-0.07", "0.00", "0.35", "0.36", "0.57", "1.15")]
TEXTS = ["a b", "low", "mid", "top", "Ünïcode", "日本"]
DAYS = [date(1900, 1, 1), *(date(2024, 2, day) for day in (26, 27, 28, 29)), date(2200, 1, 1)]
TYPES = {
    **{
        f"{sign}Int{bits}": integers(f"{sign}Int{bits}")
        for sign in ("", "U")
        for bits in (8, 16, 32, 64)
    },
    **{f"float{bits}": floats(bits) for bits in (16, 32, 64)},
    "decimal128": ColumnType(DECIMALS, pa.decimal128(9, 2), pl.Decimal(9, 2)),
    "decimal256": ColumnType(DECIMALS, pa.decimal256(50, 2)),
    "boolean": ColumnType([False, True], pa.bool_(), pl.Boolean, "boolean", bool),
    "text": ColumnType(TEXTS, pa.string(), pl.String, "string", "U8"),
    "large text": ColumnType(TEXTS, pa.large_string(), pl.Categorical),
    "dictionary": ColumnType(
        TEXTS,
        pa.dictionary(pa.int8(), pa.string()),
        pl.Categorical,
        pd.CategoricalDtype([*TEXTS[::-1], "unused"]),
    ),
    "date32": ColumnType(DAYS, pa.date32(), pl.Date, object, "datetime64[D]"),
    "date64": ColumnType(DAYS, pa.date64(), None, "category"),
    **{
        f"timestamp {unit} {zone}": timestamps(unit, zone)
        for unit, zone in zip(
            ["s", "ms", "us", "ns"] * 2,
            [None] * 4 + ["America/New_York", "Asia/Tokyo"] * 2,
            strict=True,
        )
    },
}
UNTYPED_NULLS = ColumnType([None], pa.null(), pl.Null)


def arrow_array(cells, dtype):
    if dtype == pa.float16():  # The lowest pyarrow makes these only from NumPy's.
        return pa.array(np.array(cells, np.float16), from_pandas=True)
    return pa.array(cells, dtype)


def in_utc(cells):
    return [cell.astimezone(UTC) if getattr(cell, "tzinfo", None) else cell for cell in cells]


def frames(kind, cells, noise):
    """The table as each library holds it, by name."""
    arrow = pa.table({"x": arrow_array(cells, kind.arrow), "noise": noise})
    typed = pd.Series(cells, dtype=object).astype(kind.pandas)
    yield "pandas", pd.DataFrame({"x": typed, "noise": noise})
    yield "pandas objects", pd.DataFrame({"x": pd.Series(cells, dtype=object), "noise": noise})
    yield "pandas on Arrow", arrow.to_pandas(types_mapper=pd.ArrowDtype)
    yield "Arrow", pa.concat_tables([arrow[:7], arrow[7:]])
    yield "Arrow batch", arrow.to_batches()[0]
    yield "mapping of Arrow arrays", {"x": arrow["x"], "noise": noise}
    yield "records", [{"x": cell, "noise": other} for cell, other in zip(cells, noise, strict=True)]
    if kind.polars is not None:
        series = pl.Series(in_utc(cells), dtype=kind.polars)
        yield "polars", pl.DataFrame({"x": series, "noise": noise})
    hidden = [kind.values[0] if cell is None else cell for cell in cells]
    fields = np.dtype([("x", kind.numpy), ("noise", "f8")])
    mask = [(cell is None, False) for cell in cells]
    for order in "<>":
        array = np.array(list(zip(hidden, noise, strict=True)), fields.newbyteorder(order))
        if None in cells:
            array = np.ma.array(array, mask=mask, fill_value=array[0])
        yield f"NumPy {order}", array


def files(kind, cells, noise, y):
    table = pa.table({"x": arrow_array(cells, kind.arrow), "noise": noise, "y": y})
    pq.write_table(table, "table.parquet")
    yield "table.parquet"
    if not any(isinstance(cell, int) and abs(cell) >= 10**16 for cell in cells):  # Else codes.
        with Path("table.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([table.column_names, *zip(cells, noise, y, strict=True)])
        yield "table.csv"


def plain_table(cells, noise):
    def plain(cell):
        if isinstance(cell, date):
            return np.datetime64(cell.isoformat()[:10], "s")
        return cell if isinstance(cell, bool | str | None) else float(cell)

    x = pd.Series([plain(cell) for cell in cells], dtype=object)
    is_number = all(isinstance(cell, float | None) for cell in x)
    return pd.DataFrame({"x": x.astype(float) if is_number else x.infer_objects(), "noise": noise})


def draw(kind, missing_share, seed):
    """Cells, a second column, and a class that depends on both."""
    random = np.random.default_rng(seed)
    ranks = random.integers(len(kind.values), size=N_ROWS)
    is_missing = random.random(N_ROWS) < missing_share
    cells = [None if is_missing[row] else kind.values[rank] for row, rank in enumerate(ranks)]
    noise = random.integers(4, size=N_ROWS) / 4
    y = np.where(is_missing | (noise == 0), "c", np.array(["a", "b"])[ranks % 2])
    return cells, noise, y


def tree():
    return rt.TreeClassifier(criterion="gini", min_samples_leaf=1, pruning=None, missing="branch")


def saved(model):
    """Without what only a text file shows, which is how it writes its numbers."""
    rt.save(model, "model.json")
    document = json.dumps(json.loads(Path("model.json").read_bytes()))
    return document.replace(', "description": {"decimal": "."}', "")


@pytest.mark.parametrize("missing_share", [0, 0.2])
@pytest.mark.parametrize("name", TYPES)
@pytest.mark.sweep(quick=6)
def test_every_library_and_file_gives_one_model_and_its_decisions(name, missing_share, cli):
    kind = TYPES[name]
    cells, noise, y = draw(kind, missing_share, list(TYPES).index(name))
    expected = tree().fit(plain_table(cells, noise), y)
    assert expected.predict(plain_table(cells, noise)).tolist() == y.tolist()
    expected_file = saved(expected)
    for form, X in frames(kind, cells, noise):
        assert saved(tree().fit(X, y)) == expected_file, form
        assert expected.predict(X).tolist() == y.tolist(), form
    for path in files(kind, cells, noise, y):
        assert saved(tree().fit(rt.read_table(path, ignore="y"), y)) == expected_file, path
        scored = pd.read_csv(io.StringIO(cli("predict", "model.json", path).out))
        assert scored["prediction"].tolist() == y.tolist(), path


@pytest.mark.parametrize("learner", [rt.RuleClassifier, rt.KNNClassifier])
def test_other_learners_agree_on_a_table_of_every_type(learner):
    drawn = {name: draw(kind, 0.1, 0) for name, kind in TYPES.items()}
    _, noise, y = drawn["text"]
    arrow = pa.table(
        {name: arrow_array(drawn[name][0], kind.arrow) for name, kind in TYPES.items()}
    )
    plain = pd.DataFrame({name: plain_table(drawn[name][0], noise)["x"] for name in TYPES})
    expected = learner().fit(plain, y).predict_proba(plain)
    assert len(np.unique(expected, axis=0)) > 1
    for X in arrow, arrow.to_pandas(), arrow.to_pandas(types_mapper=pd.ArrowDtype):
        assert np.array_equal(learner().fit(X, y).predict_proba(X), expected)


@pytest.mark.parametrize("name", [*TYPES, "null"])
@pytest.mark.sweep(quick=8)
def test_a_column_without_values_changes_nothing_and_is_missing_to_any_model(
    name, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    kind = TYPES.get(name, UNTYPED_NULLS)
    cells, noise, y = draw(kind, 1, 0)
    y = noise > 0.3
    tables = dict(frames(kind, cells, noise))
    tables |= {path: rt.read_table(path, ignore="y") for path in files(kind, cells, noise, y)}
    expected = str(tree().fit({"noise": noise}, y).tree_)
    for (form, X), other in zip(tables.items(), cycle(["float64", "text", "date32"])):
        assert str(tree().fit(X, y).tree_) == expected, form
        other_cells, _, other_y = draw(TYPES[other], 0.2, 0)
        model = tree().fit(plain_table(other_cells, noise)[["x"]], other_y)
        assert set(model.tree_.predict(X)) == {"c"}, form


@pytest.mark.parametrize(
    "kind",
    [
        *(
            ColumnType(
                [timedelta(hours=5), timedelta(days=2)],
                pa.duration(unit),
                pl.Duration(unit),
                f"timedelta64[{unit}]",
                f"timedelta64[{unit}]",
            )
            for unit in ("ms", "ns")
        ),
        ColumnType([time(9), time(17, 30)], pa.time64("us"), pl.Time),
    ],
    ids=["duration ms", "duration ns", "time"],
)
def test_durations_and_times_are_refused_alike(kind, cli):
    cells, noise, y = draw(kind, 0.2, 0)
    model = tree().fit({"x": noise}, noise > 0.3).tree_
    for _, X in frames(kind, cells, noise):
        with pytest.raises(rt.RuletreeError, match="'x' holds times or durations"):
            tree().fit(X, y)
        with pytest.raises(rt.RuletreeError, match="'x' must hold numbers"):
            model.predict(X)
    path = next(files(kind, cells, noise, y))
    assert "'x' holds times or durations" in cli("fit", path, "--target", "y", "--out", "o").err


@pytest.mark.parametrize("missing_share", [0, 0.2])
@pytest.mark.parametrize(
    "kind",
    [
        ColumnType([2**53 + step for step in range(4)], pa.int64(), pl.Int64, "Int64", "int64"),
        ColumnType([2**64 - 4 + step for step in range(4)], pa.uint64(), pl.Int128, "UInt64", "u8"),
        ColumnType([Decimal(10**20 + step) for step in range(4)], pa.decimal128(38), pl.Decimal),
        TYPES["decimal128"],
        TYPES["float16"],
    ],
    ids=["int64", "uint64", "whole decimal", "decimal", "float16"],
)
@pytest.mark.sweep(quick=4)
def test_numbers_that_are_declared_as_categories_stay_apart(kind, missing_share, cli):
    cells, noise, y = draw(kind, missing_share, 0)
    tables = dict(frames(kind, cells, noise))
    tables["file"] = rt.read_table(next(files(kind, cells, noise, y)), ignore="y")
    texts = set()
    for form, X in tables.items():
        model = tree().set_params(categorical_features=["x"]).fit(X, y)
        assert model.predict(X).tolist() == y.tolist(), form
        texts.add(saved(model))
    assert len(texts) == 1
    scored = pd.read_csv(io.StringIO(cli("predict", "model.json", "table.parquet").out))
    assert scored["prediction"].tolist() == y.tolist()


def test_a_decimal_on_a_threshold_passes_it():
    cents = [Decimal(cent).scaleb(-2) for cent in range(1, 100)]
    for cent in cents[4::10]:
        X = {"x": [float(cent)] * 2 + [float(cent + Decimal("0.01"))] * 2}
        model = tree().fit(X, list("aabb"))
        assert f"x ≤ {cent}" in str(model.tree_)
        for table in pa.table({"x": cents}), pl.DataFrame({"x": cents}):
            assert (model.predict(table) == "a").tolist() == [value <= cent for value in cents]


@pytest.mark.parametrize("scale", [3, 17, 30])
def test_a_long_decimal_becomes_the_nearest_float(scale):
    digits = np.random.default_rng(scale).integers(-(10**18), 10**18, 200).tolist()
    decimals = [Decimal(number).scaleb(-scale) for number in digits]
    model = tree().fit({"x": [0, 0, 1, 1]}, list("aabb"))
    arrow = pa.table({"x": pa.array(decimals, pa.decimal128(38, scale))})
    for X in arrow, pl.from_arrow(arrow), arrow.to_pandas():
        found = [explanation.values["x"] for explanation in model.explain(X)]
        assert found == [float(number) for number in decimals]


def test_times_in_several_zones_each_have_the_day_of_their_own_clock():
    model = tree().fit({"day": [date(2024, 1, 14), date(2024, 1, 15)] * 2}, list("abab"))
    texts = ["2024-01-14T23:30:00-05:00", "2024-01-15T00:30:00+09:00"]
    for cells in texts, [datetime.fromisoformat(text) for text in texts]:
        assert model.predict({"day": cells}).tolist() == ["a", "b"]


@pytest.mark.parametrize("dtype", ["?", "i1", "u8", ">i4", "f2", ">f4", ">f8", "g", "O"])
def test_a_plain_array_gives_the_model_of_its_frame(dtype):
    random = np.random.default_rng(0)
    array = random.integers(5, size=(N_ROWS, 3)).astype(dtype)
    y = (array[:, 0] > array[:, 1]).astype(int)
    frame = pd.DataFrame(array.tolist(), columns=["x0", "x1", "x2"])
    expected = str(tree().fit(frame, y).tree_)
    for X in array, np.asfortranarray(array), array.tolist(), pd.DataFrame(array):
        model = tree().fit(X, y)
        assert str(model.tree_) == expected
        assert np.array_equal(model.predict(X), y)


@pytest.mark.parametrize("value", [np.datetime64("2024-01-01"), np.timedelta64(3, "D")])
def test_a_numpy_date_among_numbers_is_refused(value):
    model = rt.parse_rules("IF x > 1 THEN 1 OTHERWISE 0", {"x": [1.0, 2.0]})
    with pytest.raises(rt.RuletreeError, match="'x' must hold numbers"):
        model.predict(pd.DataFrame({"x": pd.Series([1.0, value], dtype=object)}))
