import json
import random

import numpy as np
import pandas as pd
import pytest
from support import ROOT, mixed_table

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

FIXTURES = ROOT / "tests/fixtures/format-1"
MODELS = {
    "tree": lambda X, y, z: rt.TreeClassifier(max_depth=2, class_weight={"low": 2}).fit(X, y),
    "tree-regressor": lambda X, y, z: rt.TreeRegressor(
        max_depth=2, missing="branch", categorical_splits="binary"
    ).fit(X, z),
    "density": lambda X, y, z: rt.TreeDensity(max_depth=2, pruning=None).fit(X.dropna()),
    "forest": lambda X, y, z: rt.ForestClassifier(2, max_depth=2).fit(X, y),
    "rules": lambda X, y, z: rt.RuleClassifier(condition_price=1, max_rules=3).fit(X, y),
    "rule-regressor": lambda X, y, z: rt.RuleRegressor(condition_price=1, max_rules=2).fit(X, z),
    "knn": lambda X, y, z: rt.KNNClassifier("cv").fit(X[:20], y[:20]),
    "knn-regressor": lambda X, y, z: rt.KNNRegressor(radius=0.3, weights="tricube").fit(
        X[:20], z[:20]
    ),
    "kernel": lambda X, y, z: rt.KernelRegressor(degree=1).fit(X[:20], z[:20]),
    "bare-tree": lambda X, y, z: rt.TreeClassifier(max_depth=1).fit(X, y).tree_,
    "bare-rules": lambda X, y, z: rt.simplify(rt.TreeClassifier(max_depth=2).fit(X, y), X, y),
    "imitation": lambda X, y, z: rt.extract_rules(
        rt.TreeClassifier().fit(X, y), X, max_rules=2, n_queries=200
    ),
}


def table():
    X, y = mixed_table(0, 80)
    return X[["u", "v", "c"]], y, mixed_table(0, 80, n_classes=0)[1]


def answers(model, X):
    return [
        explanation.prediction
        for explanation in model.explain(X.dropna() if isinstance(model, rt.TreeDensity) else X)
    ]


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.sweep(quick=5)
def test_a_loaded_model_equals_the_saved_one(kind, tmp_path):
    X, y, z = table()
    model = MODELS[kind](X, y, z)
    rt.save(model, tmp_path / "first.json")
    loaded = rt.load(tmp_path / "first.json")
    rt.save(loaded, tmp_path / "second.json")
    assert (tmp_path / "first.json").read_bytes() == (tmp_path / "second.json").read_bytes()
    assert (type(loaded), repr(loaded)) == (type(model), repr(model))
    assert [str(e) for e in loaded.explain(X.dropna())] == [
        str(e) for e in model.explain(X.dropna())
    ]
    assert {name for name in vars(model) if name.endswith("_")} == {
        name for name in vars(loaded) if name.endswith("_")
    }


@pytest.mark.parametrize("kind", MODELS)
def test_files_of_format_1_still_open_and_predict_the_same(kind):
    """The rows in rows.csv are synthetic. No fixture may ever be written again."""
    expected = json.loads((FIXTURES / "predictions.json").read_bytes())[kind]
    corrected = json.loads((FIXTURES / "corrected-predictions.json").read_bytes())
    expected = corrected.get(kind, expected)
    assert answers(
        rt.load(FIXTURES / f"{kind}.json"), rt.read_table(FIXTURES / "rows.csv")
    ) == pytest.approx(expected)


def edited(tmp_path, change):
    document = json.loads((FIXTURES / "tree.json").read_bytes())
    change(document)
    (tmp_path / "model.json").write_text(json.dumps(document))
    return tmp_path / "model.json"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(version=4), "format version 4.*Upgrade"),
        (
            lambda d: d["model"]["nodes"][0]["split"].update(column=9),
            "column 9, which does not exist",
        ),
        (lambda d: d["model"]["nodes"][0]["split"].update(column=-1), "Expected `int` >= 0"),
        (lambda d: d["model"]["nodes"][0].update(weight="heavy"), "Expected `float`, got `str`"),
        (
            lambda d: d["model"]["nodes"][-1].update(
                split=d["model"]["nodes"][0]["split"], weight=1
            ),
            "leads nowhere",
        ),
        (lambda d: d["model"]["nodes"][0].pop("split"), "no branch leads to node 1"),
        (lambda d: d["estimator"].update(name="os.system"), "no estimator"),
    ],
)
def test_an_edited_file_is_refused_with_the_cause(change, message, tmp_path):
    with pytest.raises(rt.RuletreeError, match=message):
        rt.load(edited(tmp_path, change))


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\x80\x04pickle",
        (FIXTURES / "tree.json").read_bytes()[:300] if FIXTURES.exists() else b"",
        b'{"a":' * 200_000,
    ],
    ids=["empty", "pickle", "cut", "nested"],
)
def test_other_content_is_refused(content, tmp_path):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(rt.RuletreeError, match=r"damaged, or is not a ruletree model|is a pickle"):
        rt.load(tmp_path / "model.json")


def test_sizes_past_a_limit_are_refused(tmp_path):
    with (tmp_path / "model.json").open("wb") as file:
        file.truncate(1_000_000_001)
    with pytest.raises(rt.RuletreeError, match="limit of 1,000,000,000 bytes"):
        rt.load(tmp_path / "model.json")
    with pytest.raises(rt.RuletreeError, match="limit of 100,000"):
        rt.TreeClassifier().fit(
            pd.DataFrame({"id": np.arange(100_001).astype(str)}), np.zeros(100_001)
        )
    tree = rt.TreeRegressor(pruning=None).fit(np.arange(3000.0)[:, None], np.arange(3000))
    with pytest.raises(rt.RuletreeError, match="at most 1,000 nodes"):
        rt.to_graphviz(tree, max_depth=30)


def places(value):
    for key, child in (
        value.items()
        if isinstance(value, dict)
        else enumerate(value[:6])
        if isinstance(value, list)
        else ()
    ):
        yield value, key
        yield from places(child)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.sweep(quick=2)
def test_a_fuzzed_file_works_or_gives_our_own_error(kind, tmp_path):
    dice, X, outcomes = random.Random(0), table()[0][:8], set()
    for _ in range(200):
        document = json.loads((FIXTURES / f"{kind}.json").read_bytes())
        spots = list(places(document))
        (parent, key), (other, other_key) = dice.choice(spots), dice.choice(spots)
        parent[key] = dice.choice(
            [
                None,
                -1,
                0,
                1,
                2,
                7,
                2**40,
                10**400,
                1e308,
                -0.5,
                "",
                "c",
                True,
                [],
                {},
                [[]],
                json.loads(json.dumps(other[other_key])),
            ]
        )
        if dice.random() < 0.15:
            del parent[key]
        (tmp_path / "model.json").write_text(json.dumps(document))
        try:
            model = rt.load(tmp_path / "model.json")
            outcomes.add(bool(str(model) + str(model.explain(X.dropna())[0])))
        except rt.RuletreeError:
            outcomes.add(False)
    assert outcomes == {True, False}
