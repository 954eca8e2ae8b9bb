"""Choosing bandwidths by their leave-one-out error.

The search is over log factors: a bandwidth is exp(its log factor) times its column's unit. That is
the standard deviation of a numeric column, 1 for a categorical one, or a bandwidth that was given.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

from ruletree._base.threads import count_threads, thread_map
from ruletree.learn.local.learnt_smoother import LearntSmoother
from ruletree.learn.local.smoother import KernelSmoother

_MAX_CASES = {"gaussian": 20_000, "binomial": 4000}  # A logistic fit takes several steps.
_MAX_LEFT_OUT = 2000
_MAX_TRIALS = 400
_NARROWEST = np.log(1e-3)
_WIDEST = np.log(30)
_LEAST_CATEGORY_WEIGHT = np.log(1e-4)
_GRID = np.linspace(_NARROWEST, _WIDEST, 19)

# On learnt scales, where two random rows are about 1 apart.
_USUAL_LEARNT = 0.15
_LEARNT_STEP = 1.3
_MAX_LEARNT_STEPS = 12
_LEARNT_RATE = 1 / 8
_MAX_CASES_IF_LEARNT = 10_000
_MAX_LEFT_OUT_IF_LEARNT = 1000


class _Objective:
    """The leave-one-out mean squared error on a sample, as a function of the log factors."""

    def __init__(self, sample: KernelSmoother, units: np.ndarray, required_degree: int) -> None:
        self.sample, self.units, self.required_degree = sample, units, required_degree
        self.y, self.counts = sample.cases.y[:_MAX_LEFT_OUT], sample.cases.counts[:_MAX_LEFT_OUT]
        self.errors_of_mean = (self.y - np.average(self.y, weights=self.counts)) ** 2
        # Errors that differ by less than this differ only by rounding.
        self.tolerance = 1e-9 * self.errors_of_mean.mean() + 1e-24 * np.mean(self.y**2)

    def __call__(self, log_factors: np.ndarray, *, in_one_thread: bool = False) -> float:
        n_jobs = 1 if in_one_thread else self.sample.n_jobs
        trial = replace(self.sample, bandwidths=self.units * np.exp(log_factors), n_jobs=n_jobs)
        left_out = np.arange(len(self.y))
        fits = trial.quick_fits(trial.cases.values[left_out], left_out)
        errors = (self.y - fits["prediction"]) ** 2
        # A window that fails gets no credit for its fallback, or tiny windows would look safe.
        has_failed = fits["degree"] < self.required_degree
        errors = np.where(has_failed, np.maximum(errors, self.errors_of_mean), errors)
        return float(np.average(errors, weights=self.counts))


def choose_bandwidths(
    model: KernelSmoother, is_open: np.ndarray, column_order: np.ndarray
) -> tuple[np.ndarray, float, pd.DataFrame | None]:
    """Choose a bandwidth for each column where `is_open`, and keep the model's for the others.

    The first stage gives all open numeric columns one multiple of their standard deviation. The
    second moves each open column on its own, in `column_order`.

    Returns:
        All the bandwidths, their error, and the first stage's curve of errors if there was one.
    """
    usable = model.cases.with_any_value
    sample = replace(model, cases=model.cases.take(usable[: _MAX_CASES[model.family]]))
    numbers = is_open & ~model.is_categorical & model.cases.varies
    categories = is_open & model.is_categorical
    units = np.where(is_open, model.cases.standard_deviations, model.bandwidths)
    units[categories] = 1
    units[numbers] = np.minimum(units[numbers], 1e308 / np.exp(_WIDEST))  # So that none overflows.
    objective = _Objective(sample, units, model.degree if numbers.any() else 0)
    log_factors = np.where(categories, np.log(0.5), 0.0)

    curve = None
    if numbers.any():
        precision = 2e-3 if is_open.sum() == 1 else 0.1
        errors = _try_common_factors(objective, log_factors, numbers, precision)
        log_factors[numbers] = _widest_of_the_best(errors, objective.tolerance)
        curve = _error_curve(errors, units[numbers])
    if categories.any() or numbers.sum() > 1:
        moved = column_order[(numbers | categories)[column_order]]
        log_factors = _descend(objective, log_factors, moved)
    error = objective(log_factors)

    # The best bandwidth shrinks at this rate as rows are added.
    rate = 1 / (numbers.sum() + 4 * (model.degree // 2 + 1))
    log_factors[numbers] += rate * np.log(len(sample.cases) / len(usable))
    return units * np.exp(log_factors), error, curve


def choose_learnt_bandwidth(model: LearntSmoother) -> tuple[LearntSmoother, float, pd.DataFrame]:
    """Return the model with its one bandwidth chosen, its error, and the errors of those tried."""
    whole = model.on_coordinates
    cases = whole.cases.take(np.arange(min(len(whole.cases), _MAX_CASES_IF_LEARNT)))
    left_out = np.arange(min(len(cases), _MAX_LEFT_OUT_IF_LEARNT))
    errors: dict[float, float] = {}

    def error_at(step: int) -> float:
        if (bandwidth := _USUAL_LEARNT * _LEARNT_STEP**step) not in errors:
            trial = replace(whole, cases=cases, bandwidths=model.coordinate_bandwidths(bandwidth))
            squares = (trial.left_out_outputs(left_out)[:, 0] - cases.y[left_out]) ** 2
            errors[bandwidth] = float(np.average(squares, weights=cases.counts[left_out]))
        return errors[bandwidth]

    step = 0
    for direction in 1, -1:
        while abs(step) < _MAX_LEARNT_STEPS and error_at(step + direction) < error_at(step) * 0.999:
            step += direction
    shrinkage = (len(cases) / len(whole.cases)) ** _LEARNT_RATE
    chosen = np.array([_USUAL_LEARNT * _LEARNT_STEP**step * shrinkage])
    curve = pd.DataFrame(sorted(errors.items()), columns=["bandwidth", "error"])
    return replace(model, bandwidths=chosen), error_at(step), curve


def _try_common_factors(
    objective: _Objective, log_factors: np.ndarray, shared: np.ndarray, precision: float
) -> dict[float, float]:
    """Try one log factor for all `shared` columns, and return the error of each value tried.

    The values are those of a grid, and then more around the best of the grid.
    """

    def try_on_grid(common: float) -> float:
        return objective(np.where(shared, common, log_factors), in_one_thread=True)

    def try_and_record(common: float) -> float:
        return errors.setdefault(float(common), objective(np.where(shared, common, log_factors)))

    # One trial is too short to share among threads, so each thread takes whole trials.
    grid = _GRID.tolist()
    on_grid = thread_map(try_on_grid, grid, count_threads(objective.sample.n_jobs))
    errors = dict(zip(grid, on_grid, strict=True))
    best = grid.index(_widest_of_the_best(errors, objective.tolerance))
    if 0 < best < len(grid) - 1:
        bounds = (grid[best - 1], grid[best + 1])
        minimize_scalar(try_and_record, bounds=bounds, options={"xatol": precision})
    return errors


def _widest_of_the_best(errors: dict[float, float], tolerance: float) -> float:
    least = min(errors.values())
    return max(log_factor for log_factor, error in errors.items() if error <= least + tolerance)


def _error_curve(errors: dict[float, float], units: np.ndarray) -> pd.DataFrame:
    log_factors, values = np.array(sorted(errors.items())).T
    if len(units) == 1:
        return pd.DataFrame({"bandwidth": np.exp(log_factors) * units, "error": values})
    return pd.DataFrame({"bandwidth_in_sd": np.exp(log_factors), "error": values})


def _descend(objective: _Objective, log_factors: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Improve the log factors by coordinate search, one column at a time.

    A step that lowers the error grows by half, and one that does not turns round and shrinks. A
    column is finished once its step is under 2%.
    """
    is_categorical = objective.sample.is_categorical
    lowest = np.where(is_categorical, _LEAST_CATEGORY_WEIGHT, _NARROWEST)
    highest = np.where(is_categorical, 0, _WIDEST)
    least = objective(log_factors)
    steps = np.full(len(log_factors), 0.7)
    n_trials = 0
    while n_trials < _MAX_TRIALS and len(columns):
        for column in columns:
            trial = log_factors.copy()
            trial[column] = np.clip(trial[column] + steps[column], lowest[column], highest[column])
            error = least if trial[column] == log_factors[column] else objective(trial)
            if error < least * (1 - 1e-5) - objective.tolerance:
                log_factors = trial
                least = error
                steps[column] *= 1.5
            else:
                steps[column] *= -0.55
        n_trials += len(columns)
        columns = columns[np.abs(steps[columns]) > 0.02]
    return log_factors
