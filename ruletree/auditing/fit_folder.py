"""The files that `ruletree fit` writes."""

from pathlib import Path
from typing import Any

from ruletree.auditing.study import Study
from ruletree.export.drawing import to_graphviz
from ruletree.export.formats import exported
from ruletree.export.logic import to_sympy
from ruletree.model.output import write
from ruletree.model.predictor import predictor_of
from ruletree.model.rule_set import RuleSet
from ruletree.model.tree import Tree
from ruletree.rules.extraction import to_rules
from ruletree.storage.files import encoded

_READABLE_FILES = ("rules.txt", "rules.csv", "rules.svg", "tree.svg", "logic.txt")
_MOST_PRINTED_LINES = 300


def model_text(fitted: Any) -> str:
    """For a terminal. A tree is given as rules, whose numbers the figures use."""
    model = predictor_of(fitted)
    lines = str(to_rules(model) if isinstance(model, Tree) else model).splitlines()
    if len(lines) > _MOST_PRINTED_LINES:
        lines[_MOST_PRINTED_LINES:] = [
            f"… and {len(lines) - _MOST_PRINTED_LINES:,} more lines, in rules.txt."
        ]
    return "\n".join(lines)


def write_fit_folder(study: Study, folder: Path) -> list[str]:
    """Returns the files' names. All are made before the first is written."""
    model = study.model
    files: dict[str, str | bytes] = {"model.json": encoded(study.fitted)}
    if isinstance(model, Tree | RuleSet):
        files |= _readable_files(study, model)
    for name, content in files.items():
        write(folder / name, content)
    for name in set(_READABLE_FILES) - files.keys():  # They would describe an earlier model.
        (folder / name).unlink(missing_ok=True)
    return list(files)


def _readable_files(study: Study, model: Tree | RuleSet) -> dict[str, str | bytes]:
    rules = to_rules(model)
    if isinstance(model, Tree):
        tree = to_graphviz(model)
    else:
        kind = "C4.5" if model.target.classes else "regression"
        caption = f"For comparison, not the model: a pruned {kind} tree of the same rows."
        tree = to_graphviz(study.comparison_tree, caption=caption)
    contents = (
        f"{rules}\n\n{study.figures_text()}\n",
        exported(rules, "csv"),
        exported(rules, "svg"),
        tree.image("svg"),
        f"{to_sympy(model)}\n",
    )
    return dict(zip(_READABLE_FILES, contents, strict=True))
