"""A tree's counts do not outlive an edit to its file. The table is synthetic."""

import json
import pickle
import re
from hashlib import sha256

import msgspec
import numpy as np
import pandas as pd
import pytest

import ruletree as rt

X = pd.DataFrame({"age": [20.0, 30, 40, 50] * 10, "home": ["own", "rent"] * 20})
y = (X["age"] > 35).astype(int)


def move_threshold(tree):
    tree["nodes"][0]["split"]["threshold"] = 45


def loaded_after(change, model, path):
    rt.save(model, path)
    document = json.loads(path.read_bytes())
    change(document["model"])
    path.write_text(json.dumps(document, sort_keys=True))
    return rt.load(path)


@pytest.mark.parametrize(
    "model", [rt.TreeClassifier(), rt.TreeClassifier(class_weight={1: 2}), rt.TreeRegressor()]
)
@pytest.mark.filterwarnings("ignore:This tree shares")
def test_an_edited_tree_decides_as_it_reads_and_shows_no_counts(model, tmp_path):
    path = tmp_path / "model.json"
    with pytest.warns(rt.RuletreeWarning, match="was edited"):
        edited = loaded_after(move_threshold, model.fit(X, y), path)
    rt.save(edited, path)
    with pytest.warns(rt.RuletreeWarning, match="was edited"):
        saved_again = rt.load(path)
    for copy in edited, saved_again, pickle.loads(pickle.dumps(edited)):
        assert np.array_equal(copy.predict(X), X["age"] > 45)
        for shown in copy.tree_, rt.to_rules(copy), copy.explain(X)[0], rt.to_graphviz(copy).source:
            assert "not counted" in str(shown)
            assert not re.search(r"\d (training )?rows?", str(shown))
        assert rt.to_frame(copy)["training_rows"].isna().all()
        assert np.isnan(copy.feature_importances_).all()
        with pytest.raises(rt.RuletreeError, match="scores no longer hold"):
            copy.tree_.candidate_splits()


@pytest.mark.parametrize(
    ("model", "change"),
    [
        (rt.ForestClassifier(20), lambda forest: forest["trees"].pop()),
        (rt.ForestClassifier(3, max_features=2), lambda forest: move_threshold(forest["trees"][1])),
        (rt.TreeDensity(), lambda density: density["extents"][0].__setitem__(0, -100)),
    ],
)
def test_forests_and_densities_warn_once_of_an_edit(model, change, tmp_path, recwarn):
    model.fit(X, y)
    assert hasattr(model, "oob_score_") == isinstance(model, rt.ForestClassifier)
    recwarn.clear()
    loaded_after(lambda saved: None, model, tmp_path / "model.json")
    assert not recwarn
    edited = loaded_after(change, model, tmp_path / "model.json")
    assert ["was edited" in str(warning.message) for warning in recwarn] == [True]
    assert not hasattr(edited, "oob_score_")


def test_the_fingerprint_of_a_tree_never_changes(tmp_path):
    """Saved files hold it. What is hashed is written out here."""
    rt.save(rt.TreeClassifier().fit({"x": [1, 1]}, ["a", "b"]), tmp_path / "model.json")
    nodes = msgspec.msgpack.encode(
        [{"weight": 2.0, "stats": [1.0, 1.0], "outputs": [0.501, 0.499]}]
    )
    expected = sha256(b"([('x', ())], ('a', 'b'), None)" + nodes).hexdigest()[:16]
    assert json.loads((tmp_path / "model.json").read_bytes())["model"]["fingerprint"] == expected
