"""Turn tables and models into rules that people can read, check and defend."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ruletree.storage.legacy.modules import OldModuleFinder

if TYPE_CHECKING:
    from ruletree._base.errors import RuletreeError, RuletreeWarning
    from ruletree.auditing.audit import audit
    from ruletree.auditing.verifying.verify import verify
    from ruletree.data.reading.table import read_table
    from ruletree.estimators.density import TreeDensity
    from ruletree.estimators.forest import ForestClassifier
    from ruletree.estimators.kernel import KernelRegressor
    from ruletree.estimators.neighbors import KNNClassifier, KNNRegressor
    from ruletree.estimators.rule import RuleClassifier, RuleRegressor
    from ruletree.estimators.scorecard import ScorecardClassifier
    from ruletree.estimators.tree import TreeClassifier, TreeRegressor
    from ruletree.export.drawing import draw, to_graphviz
    from ruletree.export.frame import to_frame
    from ruletree.export.logic import to_sympy
    from ruletree.export.pmml import to_pmml
    from ruletree.export.python_code import to_python
    from ruletree.export.sql import to_sql
    from ruletree.importers.ensembles.importing import import_model
    from ruletree.importers.explaining import explain
    from ruletree.importers.imitating import extract_rules
    from ruletree.importers.labelling import with_labels
    from ruletree.importers.proving import prove
    from ruletree.importers.sklearn_tree import from_sklearn
    from ruletree.language.parse import parse_rules
    from ruletree.learn.recounting import recount
    from ruletree.learn.rules.extraction import to_rules
    from ruletree.learn.rules.simplification import simplify
    from ruletree.measures.evaluate import evaluate
    from ruletree.measures.risk_table import risk_table
    from ruletree.measures.stability import stability
    from ruletree.measures.validation import validate
    from ruletree.model.core.condition import Condition
    from ruletree.model.core.rule import Rule
    from ruletree.model.rules.rule_set import RuleSet
    from ruletree.model.sums.scorecard import Scorecard
    from ruletree.model.trees.tree import Tree
    from ruletree.plots.error_plot import plot_error
    from ruletree.plots.local_plots import plot_fit, plot_neighbors
    from ruletree.plots.region_plot import plot_regions
    from ruletree.proofs.rule_check import check_rules
    from ruletree.reports.comparison_report import compare
    from ruletree.reports.model_report import report
    from ruletree.storage.files import load, save

# A name is imported when it is first used, so that `ruletree --help` need not wait for numba.
_HOMES = {
    "Condition": "model.core.condition",
    "ForestClassifier": "estimators.forest",
    "KNNClassifier": "estimators.neighbors",
    "KNNRegressor": "estimators.neighbors",
    "KernelRegressor": "estimators.kernel",
    "Rule": "model.core.rule",
    "RuleClassifier": "estimators.rule",
    "RuleRegressor": "estimators.rule",
    "RuleSet": "model.rules.rule_set",
    "RuletreeError": "_base.errors",
    "RuletreeWarning": "_base.errors",
    "Scorecard": "model.sums.scorecard",
    "ScorecardClassifier": "estimators.scorecard",
    "Tree": "model.trees.tree",
    "TreeClassifier": "estimators.tree",
    "TreeDensity": "estimators.density",
    "TreeRegressor": "estimators.tree",
    "audit": "auditing.audit",
    "check_rules": "proofs.rule_check",
    "compare": "reports.comparison_report",
    "draw": "export.drawing",
    "evaluate": "measures.evaluate",
    "explain": "importers.explaining",
    "extract_rules": "importers.imitating",
    "from_sklearn": "importers.sklearn_tree",
    "import_model": "importers.ensembles.importing",
    "load": "storage.files",
    "parse_rules": "language.parse",
    "plot_error": "plots.error_plot",
    "plot_fit": "plots.local_plots",
    "plot_neighbors": "plots.local_plots",
    "plot_regions": "plots.region_plot",
    "prove": "importers.proving",
    "read_table": "data.reading.table",
    "recount": "learn.recounting",
    "report": "reports.model_report",
    "risk_table": "measures.risk_table",
    "save": "storage.files",
    "simplify": "learn.rules.simplification",
    "stability": "measures.stability",
    "to_frame": "export.frame",
    "to_graphviz": "export.drawing",
    "to_pmml": "export.pmml",
    "to_python": "export.python_code",
    "to_rules": "learn.rules.extraction",
    "to_sql": "export.sql",
    "to_sympy": "export.logic",
    "validate": "measures.validation",
    "verify": "auditing.verifying.verify",
    "with_labels": "importers.labelling",
}
__all__ = list(_HOMES)
__version__ = "0.1.0"
sys.meta_path.append(OldModuleFinder())


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ruletree' has no attribute {name!r}")
    return getattr(import_module(f"ruletree.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
