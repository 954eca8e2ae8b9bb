"""Neighbours and kernels beside scikit-learn and statsmodels: synthetic rows, two threads."""

import warnings

import numpy as np
from measure import in_fresh_process, timed, with_memory
from sklearn.neighbors import KNeighborsClassifier
from statsmodels.nonparametric.kernel_regression import KernelReg

import ruletree as rt


def sample(n_rows, n_columns, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns))
    return X, np.sin(X[:, 0]) + X[:, 1] ** 2 + random.normal(0, 0.3, n_rows)


def compare(case, ours, theirs, peer_repeats=1):
    ours()  # Compiles, or loads what was compiled.
    (own, _), (peer, _) = timed(ours, 3), timed(theirs, peer_repeats)
    print(
        f"{case:44} ruletree {own:6.2f} s   peer {peer:6.2f} s   {peer / own:6.1f} times as fast",
        flush=True,
    )


def kernels():
    (X, y), (queries, _) = sample(20_000, 2), sample(5000, 2, seed=1)
    compare(
        "Kernel, 5,000 queries on 20,000 rows",
        lambda: rt.KernelRegressor(degree=1, bandwidth=0.2, n_jobs=2).fit(X, y).predict(queries),
        lambda: KernelReg(y, X, "cc", "ll", bw=[0.2, 0.2]).fit(queries),
    )
    compare(
        "Bandwidth search, 1,000 rows",
        lambda: rt.KernelRegressor(degree=1, n_jobs=2).fit(X[:1000], y[:1000]),
        lambda: KernelReg(y[:1000], X[:1000], "cc", "ll"),
    )
    small, large = (
        timed(lambda n=n: rt.KernelRegressor(degree=1, n_jobs=2).fit(X[:n], y[:n]), 3)[0]
        for n in (2000, 20_000)
    )
    print(f"Bandwidth search on 2,000 and 20,000 rows: {small:.2f} and {large:.2f} s", flush=True)


def neighbours(n_columns):
    (X, y), (queries, _) = sample(100_000, n_columns), sample(10_000, n_columns, seed=1)
    compare(
        f"k-NN, 10,000 queries on 100,000 x {n_columns}",
        lambda: rt.KNNClassifier(5, metric="euclidean", n_jobs=2).fit(X, y > 1).predict(queries),
        lambda: KNeighborsClassifier(n_jobs=2).fit(X, y > 1).predict(queries),
        peer_repeats=3,
    )


def memory(model, n_columns):
    (X, y), (queries, _) = sample(1_000_000, n_columns), sample(10_000, n_columns, seed=1)
    with warnings.catch_warnings(action="ignore"):
        model.fit(X[:2000], y[:2000]).predict(queries[:5])
        seconds, megabytes, _ = with_memory(lambda: model.fit(X, y).predict(queries))
    print(
        f"{model!r} on 1,000,000 x {n_columns}, 10,000 queries: {seconds:.1f} s, {megabytes:.0f} "
        "MB",
        flush=True,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    kernels()
    neighbours(5)
    neighbours(50)
    in_fresh_process(memory, rt.KNNRegressor(), 5)
    in_fresh_process(memory, rt.KNNRegressor(5, metric="euclidean"), 5)
    in_fresh_process(memory, rt.KNNRegressor(5, metric="euclidean"), 50)
    in_fresh_process(memory, rt.KernelRegressor(degree=1, bandwidth=0.2), 2)
    in_fresh_process(memory, rt.KernelRegressor(kernel="tricube", bandwidth=0.1), 2)
