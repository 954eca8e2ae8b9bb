"""A model as a PMML 4.4 document that decides as `predict` does."""

import re
from xml.etree import ElementTree

from ruletree import __version__
from ruletree._base.errors import RuletreeError
from ruletree.export.deploying import deployable_of, heading_of
from ruletree.export.pmml_fields import Fields, element
from ruletree.export.pmml_scorecard import scorecard_model
from ruletree.export.pmml_tree import tree_model
from ruletree.model.core.predictor import OwnModel
from ruletree.model.sums.scorecard import Scorecard

_NAMESPACE = "http://www.dmg.org/PMML-4_4"
_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def to_pmml(model: OwnModel) -> str:
    """PMML 4.4 that gives what `predict` does, also for missing values and unseen categories.

    A tree or a rule list becomes a TreeModel, and a scorecard a Scorecard. The outputs are
    `prediction`, `probability(class)` for each class, and the `rule` or the `total`. Dates are
    read as ISO 8601 text.

    Args:
        model: A fitted rule, tree or scorecard estimator, or the model inside one.

    Returns:
        The document, to be saved as UTF-8. The same model always gives the same text.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"]
        >>> pmml = rt.to_pmml(rt.TreeClassifier().fit(X, y))
        >>> '<SimplePredicate field="age" operator="greaterThan" value="40" />' in pmml
        True
    """
    exported = deployable_of(model, "PMML")
    fields = Fields(exported)
    if isinstance(exported, Scorecard):
        target_field, body = scorecard_model(exported, fields)
    else:
        target_field, body = tree_model(exported, fields)
    application = element("Application", name="ruletree", version=__version__)
    data_fields = [*fields.data_fields(), target_field]
    document = element(
        "PMML",
        element("Header", application, description=heading_of(exported)),
        element("DataDictionary", *data_fields, numberOfFields=len(data_fields)),
        body,
        xmlns=_NAMESPACE,
        version="4.4",
    )
    _check_characters(document)
    ElementTree.indent(document)
    return f"{_DECLARATION}\n{ElementTree.tostring(document, encoding='unicode')}\n"


def _check_characters(document: ElementTree.Element) -> None:
    """ElementTree would write them, and no parser would read the document."""
    for part in document.iter():
        for text in (*part.attrib.values(), part.text or ""):
            if found := _NOT_IN_XML.search(text):
                around = text[max(0, found.start() - 40) : found.end() + 40]
                raise RuletreeError(
                    f"PMML is XML, which cannot hold the character {found.group()!r} in "
                    f"{around!r}. Take it out of the table, and make the model again."
                )
