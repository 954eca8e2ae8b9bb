"""What today's pickles hold and keep."""

import copy
import pickle
from io import BytesIO

import joblib
import numpy as np
import pandas as pd
import pytest
from released import FIXTURES, parts

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

X = pd.DataFrame({"age": [20, 25, 60, 70], "name": list("abcd")})
Y = ["no", "no", "yes", "yes"]
MODELS = sorted(path.stem for path in (FIXTURES / "format-2/released").glob("*.pickle"))


def our_names_in(subject):
    """The classes and functions of ruletree that its pickle looks up."""
    found = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(BytesIO(pickle.dumps(subject))).load()
    return {name for name in found if name.startswith("ruletree")}


def pickled(subject):
    return pickle.loads(pickle.dumps(subject))


@pytest.mark.parametrize("name", MODELS)
def test_a_models_pickle_names_only_the_loader_and_saves_the_same_file(name, tmp_path):
    model = rt.load(FIXTURES / f"format-2/released/{name}.json")
    assert our_names_in(model) == {"ruletree.unpickle"}
    rt.save(model, tmp_path / "first.json")
    rt.save(pickled(model), tmp_path / "second.json")
    assert (tmp_path / "first.json").read_bytes() == (tmp_path / "second.json").read_bytes()


def test_so_does_that_of_a_rule_a_condition_or_one_tree_of_an_ensemble():
    models = [part for name, part in parts().items() if "explanation" not in name]
    assert our_names_in(models) == {"ruletree.unpickle"}


def test_an_estimator_keeps_what_json_lacks():
    labelled = X[["age"]].set_axis(pd.date_range("2024-01-01", periods=4))
    knn = pickled(rt.KNNClassifier(1).fit(labelled, Y))
    assert knn.explain({"age": 61})[0].index[0] == pd.Timestamp("2024-01-03")

    tree = rt.TreeClassifier(random_state=np.random.RandomState(3))
    tree.fit(X[["age"]], Y).set_params(max_depth=-1)
    again = pickled(tree)
    assert again.max_depth == -1
    assert again.random_state.rand() == tree.random_state.rand()
    assert again.predict({"age": [65]}).tolist() == ["yes"]


def test_an_explanation_with_only_one_class_under_a_label_is_unpickled():
    model = rt.with_labels(rt.TreeClassifier().fit(X, [0, 0, 1, 1]), class_names={1: "died"})
    shown = model.explain(X)[3].in_reader_labels()
    assert pickled(shown).probabilities == shown.probabilities
    assert list(shown.probabilities) == [0, "died"]


def test_a_copy_keeps_the_categories_that_a_pickle_drops():
    model = rt.TreeClassifier(max_depth=1).fit(X.assign(name=list("abab")), Y)
    assert pickled(model).tree_.schema["name"].categories == ()
    for other in copy.copy(model).tree_, copy.copy(model.tree_), copy.deepcopy(model).tree_:
        assert other.schema["name"].categories == ("a", "b")
    assert copy.deepcopy(model).tree_.nodes is not model.tree_.nodes


def test_a_trees_hash_for_a_cache_ignores_the_padding_of_its_arrays():
    tree = rt.TreeClassifier().fit(X[["age"]], Y).tree_
    other = copy.deepcopy(tree)
    padding = tree.splits.dtype.fields["route_start"][1] - 1
    other.splits.view(np.uint8)[:, padding] = ~tree.splits.view(np.uint8)[:, padding]
    assert joblib.hash(other) == joblib.hash(tree)


def test_a_later_releases_pickle_is_refused():
    load, (content, arrays), _ = rt.TreeClassifier().fit(X, Y).tree_.__reduce_ex__(5)
    with pytest.raises(rt.RuletreeError, match="Upgrade"):
        load(content | {"version": content["version"] + 1}, arrays)
