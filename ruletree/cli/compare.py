"""`ruletree compare`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ruletree._base.errors import RuletreeError
from ruletree.cli.booster_flags import Missing, Rounds
from ruletree.cli.flags import (
    MODEL_HELP,
    Classes,
    CompleteRows,
    PossibleRanges,
    TimeLimit,
    file_name,
    range_ends,
    reads_files,
)
from ruletree.cli.terminal import tell
from ruletree.data.reading.options import ReadOptions


@reads_files
def compare(
    old: Annotated[Path, Argument(metavar="OLD", help=MODEL_HELP)],
    new: Annotated[Path, Argument(metavar="NEW", help="Another.")],
    data: Annotated[
        str | None, Argument(metavar="[DATA]", help="Rows, to show who moves each way.")
    ] = None,
    *,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="Their outcome, for the event rates.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A folder for the comparison as a page.")
    ] = None,
    pos_label: Annotated[
        str | None, Option(metavar="CLASS", help="The event.  [default: the model's own]")
    ] = None,
    group: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Show the effect on the groups in this column. Repeatable."),
    ] = None,
    ranges: PossibleRanges = None,
    complete_rows: CompleteRows = False,
    time_limit: TimeLimit = 60,
    classes: Classes = None,
    missing: Missing = None,
    rounds: Rounds = None,
    reading: ReadOptions,
) -> None:
    """Prove that two models decide alike, or show where and for whom they do not."""
    from ruletree._base.output import EarlierSave, write_folder
    from ruletree.cli.models import open_model
    from ruletree.data.reading.for_model import (
        check_read_alike,
        class_named,
        read_labelled,
        read_matching,
    )
    from ruletree.importers.ensembles.file_kinds import is_foreign_file, is_xgboost_file
    from ruletree.model.core.predictor import predictor_of
    from ruletree.proofs.space import joint_schema
    from ruletree.reports.comparison_report import COMPARISON_FILES
    from ruletree.reports.comparison_report import compare as compare_models

    if data is None and (target is not None or group):
        raise RuletreeError("--target and --group need a DATA file.")
    inputs, listing = (old, new, data), COMPARISON_FILES[-1]
    if out is not None:
        EarlierSave(out / listing).check_replaceable(COMPARISON_FILES, inputs)
    # A booster's file may be compared with a model that names its own classes.
    is_booster = [is_foreign_file(path) for path in (old, new)]
    # These flags are for XGBoost's files. If neither is one, each model refuses them.
    takes = [path for path in (old, new) if is_xgboost_file(path)] or [old, new]
    models = [
        open_model(
            path,
            classes if own or not any(is_booster) else None,
            data,
            reading,
            [target],
            missing=missing if path in takes else None,
            rounds=rounds if path in takes else None,
        )
        for path, own in zip((old, new), is_booster, strict=True)
    ]
    predictors = [predictor_of(model) for model in models]
    tested = [predictor.needed_columns for predictor in predictors]
    if data is not None:
        check_read_alike(data, reading, *tested)
    schema = joint_schema([predictor.schema for predictor in predictors], tested)
    needed = {schema[column.name] for columns in tested for column in columns}
    outcome = predictors[0].target
    X = y = None
    if data is not None and target is None:
        X = read_matching(data, reading, needed, (), group or ()).reset_index(drop=True)
    elif data is not None and target is not None:
        X, y = read_labelled(
            data,
            reading,
            needed,
            replace(outcome, name=target),
            (),
            group or (),
            keeps_unlabelled=True,
        )
    positive = None if pos_label is None else class_named(pos_label, outcome, "--pos-label")
    comparison = compare_models(
        models[0],
        models[1],
        X,
        y,
        pos_label=positive,
        sensitive_features=group,
        ranges=range_ends(ranges),
        complete_rows=complete_rows,
        time_limit=time_limit,
        data_name=data and file_name(data),
    )
    print(comparison)
    if out is not None:
        write_folder(out, comparison.files(), listing=listing, inputs=inputs)
        tell(f"Wrote the comparison to {out}. Start with comparison.html.")
