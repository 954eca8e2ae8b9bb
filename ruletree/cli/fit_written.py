"""`ruletree fit --rules`: counting written rules in place of learning any."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from typer import Context

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_TEXT_LENGTH
from ruletree._base.wording import join_words
from ruletree.data.inference import learn_schema
from ruletree.data.reading.for_fit import FitTables
from ruletree.language.parse import counted, read_model
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.scorecard import Scorecard

_MAX_BYTES = 4 * MAX_TEXT_LENGTH + 4  # No character takes more than four.
_LEARNING_FLAGS = (
    "--model",
    "--cv",
    "--time",
    "--max-rules",
    "--max-rule-length",
    "--max-conditions",
    "--min-support",
    "--monotone",
    "--max-depth",
    "--min-sensitivity",
    "--max-flagged",
    "--rules-for",
    "--prevalence",
    "--balanced",
    "--set",
)


def refuse_learning_flags(context: Context) -> None:
    given = [
        parameter.opts[0]
        for parameter in context.command.params
        if parameter.opts[0] in _LEARNING_FLAGS
        and context.params[str(parameter.name)] not in (parameter.default, (), [])
    ]
    if given:
        raise RuletreeError(
            "--rules counts the rules as they are written and learns nothing, so give it without "
            f"{join_words(given, 'and')}."
        )


class RulesFile(NamedTuple):
    path: Path
    text: str

    @staticmethod
    def read(path: Path) -> "RulesFile":
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise RuletreeError(f"{path} is past the limit of {MAX_TEXT_LENGTH:,} characters.")
        is_utf_16 = content.startswith((BOM_UTF16_LE, BOM_UTF16_BE))  # Notepad's "Unicode".
        try:
            return RulesFile(path, content.decode("utf-16" if is_utf_16 else "utf-8"))
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise RuletreeError(
                f"{path}: line {line} is not UTF-8. Save the rules as plain text in that encoding."
            ) from None

    def counted_on(self, tables: FitTables, task: str) -> RuleSet | Scorecard:
        """On the training rows. The rules may name a category that only held-out rows have."""
        X = tables.X
        y = tables.y
        if len(tables.y_test):
            X = pd.concat([X, tables.X_test])
            y = pd.concat([y, tables.y_test])
            X.attrs = y.attrs = tables.X.attrs  # What the reader says of the columns.
        schema = learn_schema(X, tables.categorical)
        predicts_numbers = None if task == "auto" else tables.predicts_numbers
        try:
            model, draft = read_model(self.text, X, schema, y, predicts_numbers=predicts_numbers)
        except RuletreeError as error:
            raise RuletreeError(f"{self.path}: {error}") from None
        return counted(model, draft, tables.X, tables.y)
