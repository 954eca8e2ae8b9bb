"""`ruletree alternatives`: search for a less discriminatory card or list, and keep the record."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from ruletree._base.errors import RuletreeError
from ruletree.cli import flags
from ruletree.cli.flags import option, repeatable
from ruletree.cli.learning import (
    ColumnFlags,
    LearningFlags,
    SplitFlags,
    flag_by_parameter,
    make_estimator,
    read_tables,
)
from ruletree.cli.terminal import progress, tell


def alternatives(
    data: flags.DataFile,
    *,
    out: Annotated[Path, option("DIR", "The folder for the record and the best model.")],
    adverse: Annotated[str, option("LABEL", "The class that is refused.")],
    group: Annotated[list[str], repeatable("COLUMN", "The groups, which no model gets.")],
    approved: Annotated[float, option("SHARE", "The share that every model approves.")] = 0.8,
    max_auc_loss: Annotated[float, option("AUC", "The most that an alternative may lose.")] = 0.015,
    cv: Annotated[int, option("N", "The number of folds.", min=2)] = 5,
    id: Annotated[str | None, option("COLUMN", "An account, whose rows stay together.")] = None,
    seed: Annotated[int, option("N", "The seed of the folds.", min=0, max=2**32 - 1)] = 0,
    columns: ColumnFlags,
    learning: LearningFlags,
    weights: flags.WeightFlags,
    labels: flags.LabelFlags,
    reading: flags.ReadingFlags,
) -> None:
    """Search for a scorecard or a list that is nearly as good, and approves groups more equally."""
    import ruletree as rt
    from ruletree._base.output import EarlierSave, write_folder
    from ruletree.data.reading.for_model import class_named
    from ruletree.reports.alternatives.record import ALTERNATIVES_FILES

    learning = replace(learning, model=learning.model or "scorecard")
    if (
        learning.model not in ("scorecard", "rules")
        or columns.follow_up
        or columns.task == "numbers"
    ):
        raise RuletreeError("alternatives needs two classes, and --model scorecard or rules.")
    inputs, listing = (data, columns.dictionary, learning.knockouts), ALTERNATIVES_FILES[-1]
    EarlierSave(out / listing).check_replaceable(ALTERNATIVES_FILES, inputs)
    tables = read_tables(
        data,
        reading,
        replace(columns, ignore=[name for name in columns.ignore or () if name not in group]),
        SplitFlags(test_size=0, id=id),
        task="classes",
        weight_column=weights.column,
        as_sample_weight=weights.sample_weight,
        **labels.keywords(),
    )
    named = flag_by_parameter(learning, tables, columns.dictionary)
    named |= {"sensitive_features": "--group", "max_auc_loss": "--max-auc-loss"}
    with flags.errors_naming_flags(named), progress("Searching") as advance:
        estimator = make_estimator(learning, tables, random_state=seed)
        inputs_as_text = [name for name in tables.categorical or () if name not in group]
        estimator.set_params(categorical_features=inputs_as_text or None)
        search = rt.alternatives(
            estimator,
            tables.X,
            tables.y,
            sensitive_features=group,
            adverse=class_named(adverse, tables.outcome, "--adverse"),
            approved=approved,
            max_auc_loss=max_auc_loss,
            cv=cv,
            groups=tables.ids,
            sample_weight=tables.weights,
            random_state=seed,
            data_name=flags.file_name(data),
            progress=advance,
        )
    write_folder(out, search.files(), listing=listing, inputs=inputs)
    print(search)
    tell(f"Wrote the search and its best model to {out}. Start with alternatives.html.")
