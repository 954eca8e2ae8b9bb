"""Importing another library's model, so that an audit's reasons are exact."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike

import msgspec
import numpy as np
from sklearn.tree import BaseDecisionTree

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.output import sha256
from ruletree._base.tables import Table
from ruletree._base.wording import Label
from ruletree.importers.adapter import Adapter, AnyModel
from ruletree.importers.importing import import_quietly, may_be_importable, needs_import
from ruletree.importers.original import Original
from ruletree.importers.pipelines import unwrap
from ruletree.importers.xgboost_json import Stated
from ruletree.model.core.predictor import OwnModel, is_own
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.ensemble_schema import reading_of
from ruletree.model.sums.imported import ImportedModel
from ruletree.model.sums.linear import LinearModel
from ruletree.model.trees.routing import NONE
from ruletree.storage.files import is_same_model

_MAX_NODES = 1_000_000  # Exact reasons for a larger forest would take longer than anyone expects.


@dataclass(frozen=True, eq=False)
class AuditSubject:
    """The model under audit, and its import if there is one."""

    model: AnyModel
    """The model that makes the audited decisions."""
    original: Original | None = None
    """Another library's model paired with its import, which is never saved."""
    why_not_imported: str | None = None
    """Why the import failed, if the model is of a kind that can often be imported."""

    @staticmethod
    def of(model: AnyModel, X: Table, *, was_audited: bool = False) -> "AuditSubject":
        """Wrap a model for an audit, importing it where that is possible.

        `verify` passes `was_audited` for a model that the audit imported itself. An audit does that
        only where NaN marks the missing values, so the import need not ask what does.
        """
        if isinstance(model, ImportedModel):
            return AuditSubject(model.named_for(X))
        if not may_be_importable(model):
            return AuditSubject(model)
        try:
            imported = import_quietly(
                model,
                X,
                stated=Stated(np.nan if was_audited else None),
                max_nodes=None if needs_import(model) else _MAX_NODES,
            )
        except RuletreeError as error:
            if needs_import(model):
                raise
            return AuditSubject(model, why_not_imported=str(error).partition(" extract_rules")[0])
        # Beside the original, the audit would take its code for a missing value as a number.
        if isinstance(model, str | PathLike) or _missing_code(imported.ensemble) is not None:
            for message in imported.warnings:
                warn(message)
            return AuditSubject(imported.ensemble)
        # The import's other warnings do not matter here: it agrees on these rows, and the original
        # makes every decision.
        assert imported.original is not None
        return AuditSubject(imported.original.model, imported.original)


def _missing_code(ensemble: ImportedModel) -> float | None:
    reading = reading_of(ensemble.schema)
    return None if reading is None else reading.missing_code


def is_saved_model(given: AnyModel, saved: OwnModel, X: Table) -> bool:
    """Say whether `given` equals the saved model, if need be once imported (best or all rounds)."""
    if not isinstance(saved, ImportedModel):
        return is_own(given) and is_same_model(given, saved)
    candidates: Iterable[AnyModel] = [given]
    if may_be_importable(given) or isinstance(unwrap(given).estimator, BaseDecisionTree):
        code = _missing_code(saved)
        ways = (Stated(np.nan if code is None else code, rounds) for rounds in ("best", "all"))
        candidates = (import_quietly(given, X, saved.target.classes, way).ensemble for way in ways)
    return any(
        isinstance(own, ImportedModel)
        and ensemble_sha256(own.named_for(X)) == ensemble_sha256(saved)
        for own in candidates
    )


def ensemble_sha256(ensemble: ImportedModel) -> str:
    """Hash all that an ensemble's answers depend on. Audits hold this, so it must never change."""
    link = ensemble.link
    columns = [ensemble.schema.columns[position] for position in sorted(ensemble.used_columns)]
    described = (
        [(column.name, column.categories) for column in columns],
        ensemble.target.classes,
        (link.function, link.base_values, link.divisor, link.steepness),
        *([] if link.decides_likeliest else [link.cut_off, link.vote_threshold]),
        *([] if _missing_code(ensemble) is None else [_missing_code(ensemble)]),
        *([] if link.calibration is None else [msgspec.structs.astuple(link.calibration)]),
    )
    numbers = b"".join(np.ascontiguousarray(own, "<f8").tobytes() for own in _arrays(ensemble))
    return sha256(ascii(described).encode() + numbers)


def _arrays(ensemble: ImportedModel) -> list[np.ndarray]:
    if isinstance(ensemble, LinearModel):  # NaN has many bit patterns.
        return [np.nan_to_num(term.amounts, nan=np.inf) for term in ensemble.terms.values()]
    assert isinstance(ensemble, Ensemble)
    nodes = ensemble.nodes
    tests = nodes[nodes["column"] != NONE]
    return [
        nodes["column"],
        tests["missing_branch"],
        tests["threshold"][tests["route_start"] == NONE],
        *ensemble.routes_of(tests),
        ensemble.values[nodes["column"] == NONE],
        ensemble.first_scores,
    ]


def audited_classes(adapter: Adapter) -> tuple[Label, ...]:
    """Return a model's classes, and refuse a model that has too few to be audited."""
    if len(adapter.target.classes) < 2:
        raise RuletreeError(
            "An audit needs a fitted classifier with at least two classes, and this "
            f"{type(adapter.model).__name__} is not one."
        )
    return adapter.target.classes
