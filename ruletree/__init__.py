"""Turn tables and models into rules that people can read, check and defend."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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
    from ruletree.evaluation.evaluate import evaluate
    from ruletree.evaluation.risk_table import risk_table
    from ruletree.evaluation.stability import stability
    from ruletree.evaluation.validation import validate
    from ruletree.export.drawing import draw, to_graphviz
    from ruletree.export.frame import to_frame
    from ruletree.export.logic import to_sympy
    from ruletree.export.pmml import to_pmml
    from ruletree.export.python_code import to_python
    from ruletree.export.sql import to_sql
    from ruletree.interop.ensembles.importing import import_model
    from ruletree.interop.explaining import explain
    from ruletree.interop.imitating import extract_rules
    from ruletree.interop.labelling import with_labels
    from ruletree.interop.proving import prove
    from ruletree.interop.sklearn_tree import from_sklearn
    from ruletree.logic.parsing.parse import parse_rules
    from ruletree.logic.rule_check import check_rules
    from ruletree.model.condition import Condition
    from ruletree.model.rule import Rule
    from ruletree.model.rule_set import RuleSet
    from ruletree.model.scorecard import Scorecard
    from ruletree.model.tree import Tree
    from ruletree.reports.comparison_report import compare
    from ruletree.reports.model_report import report
    from ruletree.rules.extraction import to_rules
    from ruletree.rules.recounting import recount
    from ruletree.rules.simplification import simplify
    from ruletree.storage.files import load, save
    from ruletree.views.error_plot import plot_error
    from ruletree.views.local_plots import plot_fit, plot_neighbors
    from ruletree.views.region_plot import plot_regions

# A name is imported when it is first used, so that `ruletree --help` need not wait for numba.
_HOMES = {
    "Condition": "model.condition",
    "ForestClassifier": "estimators.forest",
    "KNNClassifier": "estimators.neighbors",
    "KNNRegressor": "estimators.neighbors",
    "KernelRegressor": "estimators.kernel",
    "Rule": "model.rule",
    "RuleClassifier": "estimators.rule",
    "RuleRegressor": "estimators.rule",
    "RuleSet": "model.rule_set",
    "RuletreeError": "_base.errors",
    "RuletreeWarning": "_base.errors",
    "Scorecard": "model.scorecard",
    "ScorecardClassifier": "estimators.scorecard",
    "Tree": "model.tree",
    "TreeClassifier": "estimators.tree",
    "TreeDensity": "estimators.density",
    "TreeRegressor": "estimators.tree",
    "audit": "auditing.audit",
    "check_rules": "logic.rule_check",
    "compare": "reports.comparison_report",
    "draw": "export.drawing",
    "evaluate": "evaluation.evaluate",
    "explain": "interop.explaining",
    "extract_rules": "interop.imitating",
    "from_sklearn": "interop.sklearn_tree",
    "import_model": "interop.ensembles.importing",
    "load": "storage.files",
    "parse_rules": "logic.parsing.parse",
    "plot_error": "views.error_plot",
    "plot_fit": "views.local_plots",
    "plot_neighbors": "views.local_plots",
    "plot_regions": "views.region_plot",
    "prove": "interop.proving",
    "read_table": "data.reading.table",
    "recount": "rules.recounting",
    "report": "reports.model_report",
    "risk_table": "evaluation.risk_table",
    "save": "storage.files",
    "simplify": "rules.simplification",
    "stability": "evaluation.stability",
    "to_frame": "export.frame",
    "to_graphviz": "export.drawing",
    "to_pmml": "export.pmml",
    "to_python": "export.python_code",
    "to_rules": "rules.extraction",
    "to_sql": "export.sql",
    "to_sympy": "export.logic",
    "validate": "evaluation.validation",
    "verify": "auditing.verifying.verify",
    "with_labels": "interop.labelling",
}
__all__ = list(_HOMES)
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ruletree' has no attribute {name!r}")
    return getattr(import_module(f"ruletree.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
