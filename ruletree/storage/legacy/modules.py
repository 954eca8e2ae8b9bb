"""An import hook for the modules that earlier releases' pickles name, and that no longer exist."""

from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import ModuleType

_OLD_MODULES = {
    "estimators": "density forest kernel neighbors rule scorecard tree",
    "local": "cases explanation indexes neighbours polynomial smoother space voting",
    "model": "condition density_tree description ensemble ensemble_explanation ensemble_trees "
    "faults forest link missing_counts rows rule rule_explanation rule_set schema scorecard "
    "scorecard_explanation scorecard_totals stated_risks target tree tree_explanation",
}
_NAMES = {"ruletree.local"} | {
    f"ruletree.{package}.{name}"
    for package, names in _OLD_MODULES.items()
    for name in names.split()
}


class OldModuleFinder:
    """An import finder and loader, whose modules take their classes from `old_class`."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _NAMES else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = resolve_name("ruletree.storage.legacy.pickles:old_class")
