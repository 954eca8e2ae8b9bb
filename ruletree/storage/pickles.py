"""Pickling models. A pickle names one function, `ruletree.unpickle`, and no ruletree class.

- A model is the content of its file, as plain data, beside its arrays.
- An estimator, or a rule or a condition by itself, is its public name and its attributes. So an
  estimator keeps what JSON lacks, such as a `RandomState` or an attribute that a user has set.
"""

from typing import Any

import msgspec

from ruletree._base.errors import RuletreeError, warn
from ruletree.model.core.condition import Condition
from ruletree.model.core.predictor import predictor_of
from ruletree.model.core.rule import ConditionTest, Evidence, Rule
from ruletree.storage.document import (
    FORMAT_VERSION,
    RECORDS,
    Document,
    is_own_estimator,
    public_class,
)
from ruletree.storage.saved_columns import writable
from ruletree.storage.saved_trees import PickledForest, PickledTree

_RULE_PARTS = {kind.__name__: kind for kind in (Condition, ConditionTest, Evidence, Rule)}
_RECORDS = RECORDS | dict.fromkeys(["Tree", "DensityTree", "EnsembleTree"], PickledTree)
_RECORDS["Forest"] = PickledForest


def reduce_for_pickle(subject: Any) -> tuple[Any, ...] | None:
    """Return the `__reduce__` value of a model, estimator, rule or part of a rule, or else None."""
    name = type(subject).__name__
    if is_own_estimator(subject) or type(subject) is _RULE_PARTS.get(name):
        return unpickle, (name,), vars(subject)
    if name not in _RECORDS or not type(subject).__module__.startswith("ruletree."):
        return None
    arrays: list[object] = []

    def set_aside(array: object) -> int:
        arrays.append(array)
        return len(arrays) - 1

    content = msgspec.to_builtins(Document.of(subject, _RECORDS), enc_hook=set_aside)
    # A model's number of threads comes from its estimator, which unpickling does not ask.
    threads = {"n_jobs": subject.n_jobs} if hasattr(subject, "n_jobs") else None
    return unpickle, (content, arrays), threads


def unpickle(content: str | dict[str, Any], arrays: Any = ()) -> object:
    """Rebuild a pickled model or estimator. `pickle` calls this, and programs have no need to.

    It is the only name of ruletree that such a pickle holds, so later releases can open it.

    Returns:
        The model, or an empty estimator, `Rule` or `Condition` whose attributes `pickle` then sets.

    Examples:
        >>> import pickle
        >>> import ruletree as rt
        >>> tree = rt.TreeClassifier().fit({"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"])
        >>> pickle.loads(pickle.dumps(tree)).predict({"age": [30, 65]}).tolist()
        ['no', 'yes']
    """
    if isinstance(content, str):  # `pickle` then sets the attributes.
        if content in _RULE_PARTS:
            return object.__new__(_RULE_PARTS[content])
        return public_class(content)()  # A parameter that came later keeps its default.
    if content["version"] > FORMAT_VERSION:
        raise RuletreeError("A later release pickled this model. Upgrade ruletree to open it.")
    kind = Document.holding(_RECORDS)
    document = msgspec.convert(content, kind, dec_hook=lambda _, at: writable(arrays[at]))
    model = predictor_of(document.restored())
    for _, warning in model.lasting_faults:
        warn(warning)
    return model


unpickle.__module__ = "ruletree"  # So that a pickle names it by its public place.
