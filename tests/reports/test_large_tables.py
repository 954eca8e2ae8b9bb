"""A report on many rows. They are synthetic."""

import numpy as np
import pandas as pd
import pytest

import ruletree as rt
from ruletree.checks.rivals import rival_tree


@pytest.mark.parametrize(("share", "n_sampled"), [(0.3, 10_000), (0.02, 25_000), (0.001, None)])
@pytest.mark.sweep(quick=1)
def test_the_rivals_get_a_fair_sample_in_any_row_order_and_the_page_says_so(share, n_sampled):
    random = np.random.default_rng(0)
    y = pd.Series(np.arange(60_000) < 60_000 * share)
    X = pd.DataFrame({"x": (random.normal(size=len(y)) + 2 * y).round(1)})
    model = rt.TreeClassifier(max_depth=2).fit(X, y)
    test = X[::30], y[::30]
    report = rt.report(model, X, y, *test)
    _, rows = rival_tree(report.context)
    assert len(rows) == pytest.approx(n_sampled or len(y), abs=1)
    assert y[rows].mean() == pytest.approx(share, rel=0.01)
    assert X["x"][rows].mean() == pytest.approx(X["x"].mean(), abs=0.03)
    assert (f"a sample of {len(rows):,} training" in report.to_markdown()) == bool(n_sampled)
    assert report.to_dict() == rt.report(model, X[::-1], y[::-1], *test).to_dict()
