"""Every kind of model keeps the class that `--pos-label` named, and flags get their own errors."""

import pickle

import pytest
from support import LOANS, loans

import ruletree as rt
from ruletree.model.core.predictor import predictor_of

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

FIT = ["fit", LOANS, "--target", "class", "--out", "out"]


@pytest.mark.sweep(quick=1)
@pytest.mark.parametrize("kind", ["tree", "rules", "scorecard", "forest", "knn"])
def test_the_commoner_class_stays_the_positive_one_once_it_is_named(cli, kind):
    assert cli(*FIT, "--model", kind, "--pos-label", "good").code == 0
    X, y = loans()
    model = pickle.loads(pickle.dumps(rt.load("out/model.json")))
    assert rt.evaluate(model, X, y).pos_label == "good"
    assert rt.compare(model, model, X, y).pos_label == "good"
    assert rt.validate(model, X[:200], y[:200], cv=2).pos_label == "good"
    assert rt.extract_rules(model, X[:200], n_queries=0).target.pos_label == "good"
    if kind in ("tree", "rules"):
        export = ["export", "out/model.json", "--format", "dot"]
        assert cli(*export).out == cli(*export, "--pos-label", "good").out
        assert cli(*export).out != cli(*export, "--pos-label", "bad").out


def test_otherwise_it_is_the_rarer_class_in_training_whatever_the_rows_at_hand():
    X, y = loans()
    tree = rt.TreeClassifier(max_depth=2).fit(X, y)
    mostly_bad = y.sort_values().index[:400]
    assert rt.evaluate(tree, X.loc[mostly_bad], y[mostly_bad]).pos_label == "bad"
    assert rt.check_rules(tree).pos_label == "bad"
    renamed = rt.with_labels(tree, class_names={"bad": "defaulted"})
    assert predictor_of(renamed).shown.target.choose_pos_label() == "defaulted"


def test_a_dictionarys_direction_is_named_with_the_models_that_can_obey_it(cli):
    dictionary = LOANS.with_name("loans-dictionary.csv")
    run = cli(*FIT, "--model", "tree", "--dictionary", dictionary)
    assert run.err.endswith(
        f"In {dictionary}, the cell “monotone” for 'months' does not apply to --model tree. It "
        "needs --model rules or scorecard.\n"
    )


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--model", "knn", "--max-depth", "2"], "--max-depth does not apply"),
        (["--max-rules", "-1"], "--max-rules must be"),
        (["--pos-label", "bad", "--monotone", "purpose=+"], "--monotone"),
        (["--set", "max_rules=-1"], "max_rules must be"),
    ],
)
def test_an_error_names_what_was_typed(cli, flags, named):
    assert named in cli(*FIT, *flags).err.splitlines()[-1]
