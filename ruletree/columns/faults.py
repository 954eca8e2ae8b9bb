"""What an earlier release got wrong in a model that it saved."""

from dataclasses import dataclass


@dataclass(frozen=True)
class KnownFault:
    """A fault of the first release that one saved model shows."""

    name: str
    """A few words that name it in a verification, such as "distances with missing values"."""
    warning: str
    """What loading the model tells its user, with what to do about it."""
    changes_predictions: bool
    """Whether its correction applies to the saved model. If not, only a refit mends it."""
