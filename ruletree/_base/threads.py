"""Running compiled or NumPy work side by side."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def count_threads(n_jobs: int | None) -> int:
    """Count the threads for `n_jobs` as scikit-learn does, except that None is every core."""
    from joblib import effective_n_jobs

    return effective_n_jobs(-1 if n_jobs is None else n_jobs)


def one_blas_thread(applies: bool) -> AbstractContextManager[object]:
    """Limit BLAS to one thread, as more would only compete with ours that multiply matrices."""
    return _thread_pools().limit(limits=1, user_api="blas") if applies else nullcontext()


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> list[Result]:
    """Map a function over items, in order. The threads end with the call, so forking is safe."""
    items = list(items)
    if n_threads == 1 or len(items) < 2:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(n_threads)
    try:
        return list(pool.map(function, items))
    finally:  # Ctrl-C may come while `map` is still handing out the items.
        pool.shutdown(cancel_futures=True)


def thread_stream(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> Iterator[Result]:
    """Map a function over items on threads, only a few ahead of the caller, to save memory."""
    if n_threads == 1:
        yield from map(function, items)
        return
    started: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(n_threads) as pool:
        for item in items:
            started.append(pool.submit(function, item))
            if len(started) > 2 * n_threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
