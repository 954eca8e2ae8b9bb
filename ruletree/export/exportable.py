"""The kinds of model that can be written out."""

from ruletree._base.errors import RuletreeError
from ruletree.model.core.predictor import OwnModel, predictor_of
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.scorecard import Scorecard


def exportable_of(model: OwnModel) -> DecidedByOneRule | Scorecard:
    """As `predictor_of`, for a caller that writes the model's conditions."""
    predictor = predictor_of(model)
    if isinstance(predictor, Ensemble):
        raise RuletreeError(
            f"An ensemble of {predictor.size_text} is written whole only as SQL. Choose one tree, "
            "as model.trees[0] or with --tree 1, or imitate it with extract_rules."
        )
    if not isinstance(predictor, DecidedByOneRule | Scorecard):
        raise RuletreeError(
            f"This needs a scorecard, one tree or a rule set, and {predictor.description} is none "
            "of them."
        )
    return predictor
