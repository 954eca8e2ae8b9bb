"""A model as plain text."""

from ruletree.model.core.predictor import OwnModel, predictor_of


def to_text(model: OwnModel) -> str:
    """What `print` shows of the fitted model."""
    return str(predictor_of(model))
