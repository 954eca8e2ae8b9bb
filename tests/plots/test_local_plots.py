"""What the plots draw is what the model does. All rows are synthetic."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from support import mixed_table

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


@pytest.fixture
def ax():
    return Figure().subplots()


def test_the_curve_and_its_band_are_the_models(ax):
    random = np.random.default_rng(0)
    x = random.uniform(0, 6, (80, 1))
    model = rt.KernelRegressor(degree=1).fit(x, np.sin(x[:, 0]) + random.normal(0, 0.2, 80))
    rt.plot_fit(model, query=0.1, ax=ax)
    grid, curve = ax.lines[0].get_data()
    np.testing.assert_allclose(curve, model.predict(grid[:, None]))
    band = ax.collections[1].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx(model.confidence_band(grid[:, None])[1].max(), abs=1e-4)
    assert (model.explain([[0.1]])[0].weights < 0).sum() == len(ax.collections[3].get_offsets()) > 0


def test_the_band_of_a_probability_is_drawn_within_0_and_1(ax):
    random = np.random.default_rng(0)
    x = random.normal(size=(80, 1))
    y = random.logistic(size=80) < 3 * x[:, 0]
    rt.plot_fit(rt.KernelRegressor(degree=1, family="binomial").fit(x, y), query=1, ax=ax)
    band = ax.collections[1].get_paths()[0].vertices[:, 1]
    assert 0 <= band.min() < 0.05 < 0.95 < band.max() <= 1


@pytest.mark.parametrize(("kind", "n_classes"), [(rt.KNNClassifier, 3), (rt.KNNRegressor, 0)])
def test_neighbours_are_drawn_at_their_values_with_their_weights_as_areas(kind, n_classes, ax):
    X, y = mixed_table(0, 60, 0, n_classes)
    (explanation,) = kind(weights="distance").fit(X[1:], y[1:]).explain(X[:1])
    dots = rt.plot_neighbors(explanation, columns=["v", 0], ax=ax).collections[1]
    np.testing.assert_allclose(dots.get_offsets(), X.loc[explanation.index, ["v", "u"]])
    np.testing.assert_allclose(dots.get_sizes() / dots.get_sizes().sum(), explanation.weights)
    with pytest.raises(rt.RuletreeError, match="no column 'nope'"):
        rt.plot_neighbors(explanation, columns=["v", "nope"], ax=ax)


def test_the_error_plot_marks_the_chosen_setting():
    X, y = mixed_table(0, 100, 0)
    neighbours = rt.KNNClassifier("cv").fit(X, y)
    tree = rt.TreeClassifier(pruning="cost_complexity").fit(X, y)
    for model, chosen in (neighbours, neighbours.n_neighbors_), (tree, tree.tree_.n_leaves):
        assert rt.plot_error(model, ax=Figure().subplots()).lines[-1].get_xdata()[0] == chosen
    with pytest.raises(rt.RuletreeError, match="no error curve"):
        rt.plot_error(rt.KNNClassifier(5).fit(X, y))


def test_the_error_plot_takes_part_of_a_size_path_and_no_other_table(ax):
    X, y = mixed_table(0, 100, 0)
    path = rt.RuleClassifier().size_path(X, y)
    others = path[~path["chosen"]]
    lines = rt.plot_error(others, ax=ax).lines
    assert all(list(line.get_xdata()) == sorted(others["n_conditions"]) for line in lines)
    for table in path[:0], rt.KNNClassifier("cv").fit(X, y).cv_results_:
        with pytest.raises(rt.RuletreeError, match="no error curve"):
            rt.plot_error(table)
