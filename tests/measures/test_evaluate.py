import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from support import mixed_table

import ruletree as rt


@pytest.mark.parametrize("learner", [rt.TreeClassifier, rt.RuleClassifier])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.sweep(quick=2)
def test_figures_equal_scikit_learns(learner, n_classes):
    model = learner().fit(*mixed_table(0, n_classes=n_classes))
    X, y = mixed_table(1, n_classes=n_classes)
    found = rt.evaluate(model, X, y, pos_label="mid" if n_classes == 2 else None)
    predicted, chances = model.predict(X), model.predict_proba(X)
    options = {"average": "binary", "pos_label": "mid"} if n_classes == 2 else {"average": "macro"}
    expected = metrics.precision_recall_fscore_support(y, predicted, **options)[:3]
    assert (found.precision, found.recall, found.f1) == pytest.approx(expected)
    assert found.accuracy == pytest.approx(metrics.accuracy_score(y, predicted))
    scores = chances[:, 1] if n_classes == 2 else chances
    assert found.auc == pytest.approx(metrics.roc_auc_score(y, scores, multi_class="ovr"))
    assert found.baseline == y.value_counts().max() / len(y)
    assert np.array_equal(found.confusion_matrix, metrics.confusion_matrix(y, predicted))
    assert found.rules["rows"].sum() == len(y)
    assert found.rules["right"].sum() == np.sum(predicted == y)
    for line in found.rules[found.rules["rows"] > 0].itertuples():
        interval = stats.binomtest(line.right, line.rows).proportion_ci(method="wilson")
        assert (line.precision_low, line.precision_high) == pytest.approx(tuple(interval))


@pytest.mark.slow
def test_labels_that_the_model_never_saw():
    X, y = mixed_table(0, n_classes=2)
    model = rt.RuleClassifier().fit(X, y)
    with pytest.warns(rt.RuletreeWarning, match="never saw the class 'new'"):
        found = rt.evaluate(model, X, y.mask(y.index < 10, "new"))
    assert found.confusion_matrix.loc["new"].sum() == 10
    with pytest.raises(rt.RuletreeError, match="No label is a class"):
        rt.evaluate(model, X, y.str.upper())
    with pytest.raises(rt.RuletreeError, match="pos_label"):
        rt.evaluate(model, X, y, pos_label="high")
