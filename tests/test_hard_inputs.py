import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from support import ODD_NAMES, mixed_table

import ruletree as rt

LEARNERS = [rt.TreeClassifier, rt.RuleClassifier]


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(
    "pair",
    [
        (1e-6, 3e-6),
        (16777216, 16777217),
        (1.0, np.nextafter(1, 2)),
        (-1.7e308, 1.7e308),
        (0, 5e-324),
    ],
)
def test_close_or_extreme_values_split_and_the_printed_threshold_separates_them(learner, pair):
    X, y = np.repeat(pair, 10)[:, None], np.repeat(["a", "b"], 10)
    model = learner().fit(X, y)
    assert np.array_equal(model.predict(X), y)
    printed = float(re.search(r"x0 [≤>] (\S+)", str(rt.to_rules(model)))[1])
    assert pair[0] <= printed < pair[1]


def test_a_row_on_the_threshold_is_highlighted_on_the_branch_that_it_takes():
    model = rt.TreeClassifier().fit(pd.DataFrame({"x": [1, 1, 3, 3]}), list("aabb"))
    assert model.explain({"x": 2})[0].prediction == "a"
    heavy = [
        line
        for line in rt.to_graphviz(model, highlight={"x": 2}).body
        if "->" in line and "penwidth" in line
    ]
    assert len(heavy) == 1
    assert "≤ 2" in heavy[0]


@pytest.mark.parametrize("model", [rt.TreeClassifier(missing="branch"), rt.RuleClassifier()])
@pytest.mark.parametrize("values", [np.arange(40.0) / 7, np.array(list("abcd") * 10, object)])
def test_the_label_can_depend_on_a_missing_value(model, values):
    y = np.arange(40) % 5 < 2
    X = pd.DataFrame({"x": values}).mask(y[:, None])
    text = str(rt.to_rules(model.fit(X, y)))
    assert np.array_equal(model.predict(X), y)
    assert "x is missing" in text
    assert "inf" not in text


def test_no_explanation_claims_that_a_missing_value_passed_a_comparison():
    model = rt.TreeClassifier(missing="fractional").fit(
        pd.DataFrame({"x": [1, 1, 3, 3]}), list("aabb")
    )
    (explanation,) = model.explain({"x": None})
    assert not re.search("[≤>]", str(explanation))
    assert not any(
        step["passed"] for path in explanation.to_dict()["paths"] for step in path["steps"]
    )


@pytest.mark.parametrize("learner", LEARNERS)
def test_an_unseen_category_is_reported_with_its_near_match(learner):
    model = learner().fit(pd.DataFrame({"smoker": ["yes", "no"] * 20}), [1, 0] * 20)
    with pytest.warns(
        rt.RuletreeWarning, match=r"'smoker'.*'Yes' \(did you mean 'yes'\?\) in 2 rows"
    ):
        found = model.predict_proba(pd.DataFrame({"smoker": ["Yes", "Yes", None]}))
    assert np.array_equal(found[0], found[2])


@pytest.fixture(scope="module")
def odd_tree():
    X, y = mixed_table(0, 600, odd=True)
    X[ODD_NAMES[-1]] += 0.5  # Whole numbers under that name would be an id.
    y = y.replace({"low": "<low> & \\G", "top": 'to"p$'})
    return rt.TreeClassifier(missing="branch", max_depth=5).fit(X, y).tree_


def test_odd_names_stay_distinct_text_in_diagrams_and_notebooks(odd_tree, tmp_path):
    assert len(odd_tree.used_columns) == len(ODD_NAMES)
    for model in odd_tree, rt.to_rules(odd_tree):
        rt.draw(model, tmp_path / "odd.svg")
        drawn = " ".join(
            " ".join(ElementTree.parse(tmp_path / "odd.svg").getroot().itertext()).split()
        )
        for text in (*ODD_NAMES, "<low> & \\G", "<b>&amp;", "back\\slash\\"):
            assert text.replace("\n", "\\n") in drawn
        assert "<i>" not in model._repr_html_()
    symbols = set().union(*(f.free_symbols for f in rt.to_sympy(odd_tree).expressions.values()))
    assert {"size (cm)", "size-cm", "x=1"} <= {symbol.name for symbol in symbols}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_with_odd_names_compiles(odd_tree, tmp_path):
    body = re.sub("[\u3000-\u9fff]", "x", rt.to_sympy(odd_tree).latex())  # It has no Japanese font.
    preamble = r"\documentclass{article}\usepackage{amsmath}\allowdisplaybreaks\begin{document}"
    document = preamble + body + r"\end{document}"
    (tmp_path / "logic.tex").write_text(document, encoding="utf-8")
    run = subprocess.run(
        ["pdflatex", "-halt-on-error", "logic.tex"],
        cwd=tmp_path,
        capture_output=True,
        stdin=subprocess.DEVNULL,
    )
    assert run.returncode == 0, run.stdout[-600:]


def test_a_rule_set_matches_columns_by_name():
    X, y = mixed_table(0)
    rules = rt.RuleClassifier(max_rules=1).fit(X.assign(unused=1), y).rules_
    assert np.array_equal(
        rules.predict(X.iloc[:, ::-1].assign(extra="x")), rules.predict(X.assign(unused=1))
    )
    needed = rules[0].conditions[0].column
    with pytest.raises(rt.RuletreeError, match=f"no column '{needed}'"):
        rules.predict(X.drop(columns=needed))


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("labels", [("z", "a"), (True, False), (10, 2), ("10", "2"), (2.0, -1.0)])
def test_labels_keep_their_type_and_meaning(learner, labels, tmp_path):
    X, y = np.repeat([0.0, 1.0], 10)[:, None], [label for label in labels for _ in range(10)]
    rt.save(learner().fit(X, y), tmp_path / "model.json")
    model = rt.load(tmp_path / "model.json")
    assert model.predict(X).tolist() == y
    assert (
        type(model.predict(X).tolist()[0])
        is type(model.explain(X)[0].prediction)
        is type(labels[0])
    )
    assert model.classes_.tolist() == sorted(labels)


def test_two_cuts_on_a_column_read_as_one_interval():
    x = np.repeat(np.arange(9.0), 10)
    rules = rt.to_rules(rt.TreeClassifier(missing="fractional").fit(x[:, None], (x > 2) & (x <= 5)))
    assert "IF 2 < x0 ≤ 5 THEN True" in map(str, rules)


@pytest.mark.parametrize("seed", range(10))
def test_after_pruning_no_subtree_has_leaves_that_all_agree(seed):
    tree = rt.TreeClassifier(missing="fractional").fit(*mixed_table(seed, 500, missing=0.2)).tree_
    below = [set() for _ in range(tree.n_nodes)]
    for node in reversed(range(tree.n_nodes)):
        children = tree.children(node)
        below[node] = set().union(*(below[c] for c in children)) or {
            tree.node_outputs[node].argmax()
        }
        assert not children or len(below[node]) > 1


def test_a_tree_thousands_of_levels_deep(tmp_path):
    X, y = np.arange(2500.0)[:, None], np.arange(2500) % 2
    model = rt.TreeClassifier(criterion="gain", min_samples_leaf=1, pruning=None).fit(X, y)
    assert model.tree_.depth > 2000
    rt.save(model, tmp_path / "deep.json")
    assert np.array_equal(rt.load(tmp_path / "deep.json").predict(X), y)
    assert len(str(model.tree_).splitlines()) > 4000
    assert len(rt.to_rules(model)) == 2500
    assert model.explain(X[[1250]])[0].rule.prediction == 0
    rt.draw(model, tmp_path / "deep.svg")
    assert "not shown" in (tmp_path / "deep.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(
    ("column", "y"),
    [
        ([1, 2, 3], "aaa"),
        ([1], "a"),
        ([7] * 5, "aaabb"),
        ([np.nan] * 5, "aaabb"),
        ([None] * 5, "aaabb"),
        (["k"] * 5, "aaabb"),
    ],
)
def test_nothing_to_learn_gives_the_commonest_class(learner, column, y, tmp_path):
    X = pd.DataFrame({"x": column})
    model = learner().fit(X, list(y))
    assert set(model.predict(X)) == {"a"}
    assert bool(rt.to_sympy(model).expressions["a"])
    assert rt.evaluate(model, X, list(y)).accuracy == y.count("a") / len(y)
    rt.draw(model, tmp_path / "one.svg")


@pytest.mark.parametrize("ids", [np.arange(300) + 1000, [f"P{number}" for number in range(300)]])
def test_an_id_column_is_reported_and_makes_no_rules(ids):
    X, y = mixed_table(0)
    with pytest.warns(rt.RuletreeWarning, match="'patient_id' looks like an id"):
        rules = rt.RuleClassifier().fit(X.assign(patient_id=ids), np.sort(y)).rules_
    assert "patient" not in str(rules)


def test_whole_numbers_that_count_up_are_reported_and_still_used():
    X = pd.DataFrame({"year": range(1950, 2020)})
    with pytest.warns(rt.RuletreeWarning, match="'year' looks like an id"):
        model = rt.RuleClassifier().fit(X, X["year"] > 1990)
    assert model.score(X, X["year"] > 1990) == 1


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (pd.DataFrame({"x": [1, np.inf]}), [0, 1], "'x' holds inf"),
        (pd.DataFrame({"x": [1, 2]}), ["a", None], "missing .* position 1"),
        (pd.DataFrame({"x": [1, 2]}), [0], "2 rows, but y has 1"),
        (pd.DataFrame({"x": []}), [], "no rows"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), [0], "Two columns are named 'x'"),
        (pd.DataFrame({"x": [1, 2]}), ["a", 1], "mixes numbers and text"),
    ],
)
def test_bad_tables_get_an_error_that_names_the_cause(X, y, message):
    with pytest.raises(rt.RuletreeError, match=message):
        rt.TreeClassifier().fit(X, y)


@pytest.mark.filterwarnings("error::ruletree.RuletreeWarning")
@pytest.mark.parametrize("learner", [rt.TreeClassifier, rt.RuleClassifier, rt.KNNClassifier])
def test_bands_from_pandas_cut_are_categories(learner):
    ages = np.arange(200) % 80 + 1
    X = pd.DataFrame({"band": pd.cut(ages, [0, 30, 50, 80])})
    assert learner().fit(X, ages > 30).score(X, ages > 30) == 1


@pytest.mark.filterwarnings("ignore:X has feature names")
def test_a_users_x1_is_not_taken_for_the_second_column_of_an_array():
    X = np.random.default_rng(0).normal(size=(100, 3))
    model = rt.TreeClassifier().fit(X, X[:, 1] > 0)
    assert model.score(pd.DataFrame(X, columns=["x1", "x2", "x3"]), X[:, 1] > 0) == 1


def test_an_explanation_keeps_its_values_when_the_array_changes():
    X = np.linspace(-1, 1, 40)[:, None]
    (explanation,) = rt.TreeClassifier().fit(X, X[:, 0] > 0).explain(X[-1:])
    X[-1] = -5
    assert explanation.values == {"x0": 1}


def test_a_target_in_another_order_than_the_table_is_reported():
    X, y = mixed_table(0)
    with pytest.raises(rt.RuletreeError, match="index of the target is in another order"):
        rt.TreeClassifier().fit(X, y[::-1])


def test_large_predictions_that_are_close_read_as_different(tmp_path):
    X = np.arange(100.0)[:, None]
    rt.save(rt.RuleRegressor().fit(X, np.where(X[:, 0] < 50, 2020.1, 2020.4)), tmp_path / "m.json")
    text = str(rt.load(tmp_path / "m.json").rules_)
    assert set(re.findall(r"≈ (\S+)", text)) == {"2020.1", "2020.4"}
