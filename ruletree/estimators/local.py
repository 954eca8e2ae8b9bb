"""What the neighbour and kernel estimators have in common."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Self

from scipy import sparse
from sklearn.utils import Tags

from ruletree._base.errors import warn
from ruletree._base.tables import Table
from ruletree.columns.schema import Schema
from ruletree.estimators.base import Supervised


class LocalEstimator(Supervised, ABC):
    """A subclass narrows `model_` to its own kind of `LocalModel`."""

    model_: Any
    _model_attribute = "model_"

    @abstractmethod
    def _tunes(self, schema: Schema) -> bool:
        """Whether a fit on these columns chooses a setting by leave-one-out error."""

    def _set_fitted(self, model: Any) -> Self:
        is_tuned = self._tunes(model.schema)
        return super()._set_fitted(replace(model, n_jobs=self.n_jobs, is_tuned=is_tuned))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if hasattr(self, "model_") and self.model_.is_tuned is None:
            # The first release's model was unpickled first, without knowing how it was fitted.
            already_told = self.model_.lasting_faults
            self.model_ = replace(self.model_, is_tuned=self._tunes(self.model_.schema))
            self.model_.keep_lasting_faults(self.model_.first_release_faults())
            for fault in self.model_.lasting_faults:
                if fault not in already_told:
                    warn(fault.warning)

    def weight_matrix(self, X: Table) -> sparse.csr_array:
        """The weight of each training row in each prediction. Times the targets, it predicts."""
        return self._predictor().weight_matrix(self._rows(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags
