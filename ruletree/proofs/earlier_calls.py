"""The calls that checks/sensitive_effect.py makes."""

from typing import Any

from ruletree.outcomes.classes.cut_off import CutOff
from ruletree.proofs.questions import Variation
from ruletree.proofs.space import Space

space_of = Space.of


class EnsembleVariation(Variation):
    def __setattr__(self, name: str, value: Any) -> None:
        if name == "threshold":
            name, value = "cut_off", value and CutOff(*value)
        super().__setattr__(name, value)
