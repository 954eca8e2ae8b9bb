"""`validate`: an estimator's metrics from cross-validation."""

from dataclasses import replace
from typing import cast

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.options import check_option, integer_from
from ruletree._base.tables import Table, as_table
from ruletree._base.wording import Label
from ruletree.checks.context import CheckContext, Dataset
from ruletree.checks.registry import VALIDATION_CHECKS, run_checks
from ruletree.estimators.base import outcome_kind
from ruletree.estimators.refitted import RefittedPoints
from ruletree.importers.adapter import adapt
from ruletree.measures.cross_validation import cross_validate, fit_weighted, make_folds
from ruletree.measures.row_groups import Groups, MeasuredRows, column_or_values, without_columns
from ruletree.model.core.predictor import is_own, predictor_of
from ruletree.outcomes.classes.evaluation import ClassValidation
from ruletree.outcomes.number.evaluation import NumberValidation


def validate(
    estimator: BaseEstimator,
    X: Table,
    y: ArrayLike,
    *,
    cv: int = 10,
    groups: Groups = None,
    time: str | ArrayLike | None = None,
    sample_weight: Groups = None,
    refit_points: bool = False,
    pos_label: Label | None = None,
    random_state: int = 0,
) -> ClassValidation | NumberValidation:
    """Cross-validate an estimator, and fit it on all rows. The given one is left as it is.

    The folds are stratified, and do not depend on the order of the rows.

    Args:
        estimator: Any scikit-learn classifier or regressor, ruletree's or another's.
        X: The rows.
        y: Their classes or numbers.
        cv: The number of folds.
        groups: Each row's patient or account, whose rows stay in one fold, and which the intervals
            count. Or the name of such a column of `X`, which the estimator then does not get.
        time: Each row's date, or such a column's name. The rows are cut into `cv` + 1 periods,
            and each but the first is predicted from the earlier ones.
        sample_weight: As for `evaluate`. The fits get the weights too.
        refit_points: Take a scorecard in place of an estimator, and fit it as `recount` does with
            this option. The figures hold if its conditions were not chosen on these rows.
        pos_label: The positive class. By default the estimator's own, or 1 or True, or
            the rarer of two. With more classes, metrics are averaged.
        random_state: Seeds the folds.

    Returns:
        A `ClassValidation` or a `NumberValidation`. They have the metrics that `evaluate` gives,
        and print as a short report.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 40, 60] * 10}, ["no", "no", "yes"] * 10
        >>> validation = rt.validate(rt.TreeClassifier(), X, y, cv=5)
        >>> validation.accuracy, validation.auc, validation.pos_label
        (1.0, 1.0, 'yes')

    References:
        Forman and Scholz, "Apples-to-apples in cross-validation studies", 2010, for taking the
        AUC within folds and pooling the counts.
    """
    check_option("cv", cv, integer_from(2))
    check_option("random_state", random_state, integer_from(0))
    if refit_points:
        estimator = RefittedPoints(estimator)
    if not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
        raise RuletreeError(
            f"validate fits again, so it needs an estimator and not {type(estimator).__name__}. "
            "To measure a fitted model or written rules, use evaluate, risk_table or report. "
            "recount puts a scorecard's observed rates beside its stated risks, and refit_points "
            "fits its points again in each fold."
        )
    table, outcomes, ids, weighing = MeasuredRows.of(as_table(X), y, groups, sample_weight)
    times = weighing.values(column_or_values("time", time, X))
    table = without_columns(table, [] if isinstance(time, str) and time == str(groups) else [time])
    kind = outcome_kind(estimator)
    folds = make_folds(table, outcomes, cv, kind=kind, groups=ids, times=times, seed=random_state)
    folds = replace(folds, weights=weighing.weights)
    fitted = fit_weighted(clone(estimator), table, outcomes, folds.of_all_rows)
    final = adapt(predictor_of(fitted) if refit_points else fitted, table, outcomes)
    if pos_label is None and is_own(estimator) and hasattr(estimator, "classes_"):
        pos_label = predictor_of(estimator).target.pos_label  # A clone has only its parameters.
    context = CheckContext(
        adapter=final,
        measured=Dataset(final, table, outcomes, folds.of_all_rows),
        measured_on="cross-validated",
        cross_validation=cross_validate(estimator, final, table, outcomes, folds),
        pos_label=pos_label,
    )
    for check in run_checks(VALIDATION_CHECKS, context):
        for alert in check.warnings(context):
            warn(alert.text)
    return cast("ClassValidation | NumberValidation", context.evaluation)
