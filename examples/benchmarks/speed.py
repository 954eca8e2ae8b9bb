"""Trees and rules beside scikit-learn, YDF and C5.0, on synthetic rows and two threads.

Each case runs in a process of its own. YDF and C5.0 (see peers.py) are left out where absent.
Name cases to run only those: trees, rules, predict, large.
"""

import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
from measure import in_fresh_process, timed, with_memory
from peers import HAS_C50, c50
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

import ruletree as rt

N_HELD = 50_000
SCIKIT = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0)


def rows(n_rows=200_000, is_mixed=False):
    """The table, its target, and which rows are held out beyond `n_rows`."""
    X, y = make_classification(n_rows + N_HELD, 20, n_informative=10, flip_y=0.05, random_state=0)
    if is_mixed:
        X = pd.DataFrame(X).add_prefix("x").mask(np.random.default_rng(0).random(X.shape) < 0.1)
        for name in X.columns[:5]:
            X[name] = pd.qcut(X[name], 8, labels=list("abcdefgh")).cat.as_unordered()
    return X, y, np.arange(len(y)) >= n_rows


def size(model):
    if hasattr(model, "rules_"):
        return f"{len(model.rules_):,} rules, {model.rules_.n_conditions:,} conditions"
    return f"{model.tree_.n_leaves:,} leaves"


def best_of_three(work):
    """As `with_memory`, with the least seconds of three runs, unless one takes over 20."""
    seconds, megabytes, result = with_memory(work)
    if seconds < 20:
        seconds = min(seconds, timed(work, 2)[0])
    return seconds, megabytes, result


def fit(model, n_rows=200_000, is_mixed=False):
    X, y, held = rows(n_rows, is_mixed)
    model.fit(X[:1000], y[:1000])  # Compiles, or loads what was compiled.
    seconds, megabytes, _ = best_of_three(lambda: model.fit(X[:n_rows], y[:n_rows]))
    return seconds, megabytes, size(model), model.score(X[held], y[held])


def fit_ydf():
    import ydf

    X, y, held = rows()
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    train = table[~held]
    learner = ydf.CartLearner(label="y", max_depth=-1, min_examples=2, num_threads=2)
    seconds, megabytes, model = best_of_three(lambda: learner.train(train, verbose=0))
    return (
        seconds,
        megabytes,
        f"{model.num_nodes() // 2 + 1:,} leaves",
        np.mean((model.predict(table[held]) > 0.5) == y[held]),
    )


def fit_c50(as_rules):
    right, count, conditions, seconds, megabytes = c50(*rows(), rules=as_rules)
    return (
        seconds,
        megabytes,
        f"{count:,.0f} rules, {conditions:,.0f} conditions" if as_rules else f"{count:,.0f} leaves",
        right / N_HELD,
    )


def show(title, *work):
    seconds, megabytes, model_size, accuracy = in_fresh_process(*work)
    print(
        f"{title:44} {seconds:7.2f} s {megabytes:6.0f} MB  accuracy {accuracy:.4f}  {model_size}",
        flush=True,
    )


def trees():
    show("TreeClassifier", fit, rt.TreeClassifier(n_jobs=2))
    show(
        "TreeClassifier, missing values and categories",
        fit,
        rt.TreeClassifier(n_jobs=2),
        200_000,
        True,
    )
    show("scikit-learn's tree", fit, SCIKIT)
    if find_spec("ydf"):
        show("YDF's CART", fit_ydf)
    if HAS_C50:
        show("C5.0's tree", fit_c50, False)


def rules():
    show("RuleClassifier", fit, rt.RuleClassifier(n_jobs=2))
    show("RuleClassifier(condition_price=1)", fit, rt.RuleClassifier(condition_price=1, n_jobs=2))
    if HAS_C50:
        show("C5.0's rules", fit_c50, True)


def predict():
    X, y, held = rows()
    queries = np.tile(X, (4, 1))
    for model in rt.TreeClassifier(n_jobs=2), rt.RuleClassifier(n_jobs=2), SCIKIT:
        model.fit(X[~held], y[~held])
        print(
            f"{type(model).__name__ + ', predict 1,000,000':44} "
            f"{timed(lambda m=model: m.predict(queries), 4)[0]:7.3f} s"
        )


def large():
    show("TreeClassifier, 2,000,000 rows (305 MB)", fit, rt.TreeClassifier(n_jobs=2), 2_000_000)
    X, y, _ = rows(2_000_000)
    model = rt.TreeClassifier(n_jobs=2).fit(X[:1000], y[:1000])
    sizes = [200_000, 200_000, 2_000_000, 200_000, 200_000] * 3
    seconds = pd.Series([timed(lambda n=n: model.fit(X[:n], y[:n]))[0] for n in sizes], sizes)
    small, big = seconds.groupby(level=0).median()
    print(f"Ten times the rows take {big / small:.1f} times as long: {small:.2f} and {big:.1f} s")


if __name__ == "__main__":
    for case in trees, rules, predict, large:
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            case()
