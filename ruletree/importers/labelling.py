"""Giving a model the names that its readers know."""

from collections.abc import Mapping
from typing import Any, TypeVar, cast

from ruletree.model.core.labelling import labelled
from ruletree.model.core.predictor import OwnModel, predictor_of, with_predictor

Model = TypeVar("Model", bound=OwnModel)


def with_labels(
    model: Model,
    *,
    labels: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
    class_names: Mapping[Any, str] | None = None,
    value_labels: Mapping[str, Mapping[Any, str]] | None = None,
) -> Model:
    """A copy of a model with names for its readers, which are saved with it.

    Pages, diagrams, plots and explanations show them. Whatever a program reads keeps the table's
    own names: predictions, the model's text, and every export but a diagram.

    Args:
        model: A fitted ruletree estimator, or a model such as a `RuleSet` or an imported ensemble.
        labels: By the name of a column or of the target, a more readable one.
        units: Likewise, its unit.
        class_names: By class, what it is called.
        value_labels: By column and then by category, what that is called.

    Returns:
        A model of the same class, which decides as this one does.

    Examples:
        >>> import ruletree as rt
        >>> tree = rt.TreeClassifier().fit({"bili": [0.5, 0.9, 3.1, 6.0]}, [0, 0, 1, 1])
        >>> tree = rt.with_labels(
        ...     tree, labels={"bili": "Bilirubin"}, units={"bili": "mg/dL"}, class_names={1: "died"}
        ... )
        >>> print(tree.explain({"bili": 4})[0])  # doctest: +ELLIPSIS
        Prediction: class = died (probability 1.00)
        The path through the tree:
          Bilirubin (mg/dL) > 2  (this row: 4)
        ...
        >>> tree.predict({"bili": 4}).tolist()
        [1]
    """
    predictor = labelled(predictor_of(model), labels, units, class_names, value_labels)
    return cast(Model, with_predictor(model, predictor))
