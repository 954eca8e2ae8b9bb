"""`ruletree compare`: where two models differ, and for whom."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from ruletree._base.errors import RuletreeError
from ruletree.cli import flags
from ruletree.cli.flags import Texts, option, repeatable
from ruletree.cli.terminal import progress, tell


def compare(
    old: Annotated[Path, Argument(metavar="OLD", help=flags.MODEL_HELP)],
    new: Annotated[Path, Argument(metavar="NEW", help="The model to compare with OLD.")],
    data: Annotated[
        str | None, Argument(metavar="[DATA]", help="Rows, to show who moves each way.")
    ] = None,
    *,
    target: Annotated[str | None, option("COLUMN", "The rows' outcome, for event rates.")] = None,
    out: Annotated[
        Path | None, option("PATH", "A folder for the comparison, or one .html, .md or .json file.")
    ] = None,
    moved: Annotated[Path | None, option("FILE", "Write the rows that move, as CSV.")] = None,
    pos_label: Annotated[
        str | None, option("CLASS", "The event.  [default: the model's own]")
    ] = None,
    threshold: Annotated[
        float | None, option("P", "The cut-off for a model that has none of its own.")
    ] = None,
    group: Annotated[Texts, repeatable("COLUMN", "Show the effect on its groups.")] = None,
    assumptions: flags.ProofFlags,
    booster: flags.BoosterFlags,
    reading: flags.ReadingFlags,
) -> None:
    """Prove that two models decide alike, or show where and for whom they do not."""
    import ruletree as rt
    from ruletree._base.output import EarlierSave, check_not_inputs, write_file, write_folder
    from ruletree._base.wording import plural
    from ruletree.cli.inputs import RowReader, copy_standard_input, open_model, optional_class
    from ruletree.data.reading.for_model import check_read_alike
    from ruletree.export.spreadsheet import to_csv
    from ruletree.model.core.predictor import predictor_of
    from ruletree.proofs.space import joint_schema
    from ruletree.reports.comparison import COMPARISON_FILES

    if data is None and (target is not None or group or moved):
        raise RuletreeError("--target, --group and --moved need a DATA file.")
    inputs, listing = (old, new, data), COMPARISON_FILES[-1]
    is_one_file = out is not None and f"comparison{out.suffix.lower()}" in COMPARISON_FILES
    check_not_inputs([moved, out if is_one_file else None], inputs)
    if out is not None and not is_one_file:
        EarlierSave(out / listing).check_replaceable(COMPARISON_FILES, inputs)
    with progress("Comparing", logs=False):
        data, options = copy_standard_input() if data == "-" else data, reading.options()
        models = [
            open_model(path, _flags_for(path, other, booster), data, options, target=target)
            for path, other in ((old, new), (new, old))
        ]
        predictors = [predictor_of(model) for model in models]
        tested = [predictor.needed_columns for predictor in predictors]
        if data is not None:
            check_read_alike(data, options, *tested)
        schema = joint_schema([predictor.schema for predictor in predictors], tested)
        needed = {schema[column.name] for columns in tested for column in columns}
        optional = [column for column in schema.columns if not column.is_dropped]
        reader = RowReader(options, predictors[0].target, needed, optional)
        X, y = reader.labelled(data, target, group or (), keeps_unlabelled=True)
        comparison = rt.compare(
            models[0],
            models[1],
            X,
            y,
            pos_label=optional_class(pos_label, reader.outcome),
            threshold=threshold,
            sensitive_features=group,
            data_name=data and flags.file_name(data),
            **assumptions.keywords(),
        )
    print(comparison)
    if moved is not None and X is not None and (moves := comparison.moved) is not None:
        table = (
            moves.rename_axis("row")
            .reset_index()
            .join(X.convert_dtypes(), on="row", rsuffix=" (column)")
        )
        write_file(moved, to_csv(table))
        tell(f"Wrote the {plural(len(moves), 'row')} that move to {moved}.")
    if out is not None and is_one_file:
        comparison.save(out)
        tell(f"Wrote the comparison to {out}.")
    elif out is not None:
        write_folder(out, comparison.files(), listing=listing, inputs=inputs)
        tell(f"Wrote the comparison to {out}. Start with comparison.html.")


def _flags_for(path: Path, other: Path, booster: flags.BoosterFlags) -> flags.BoosterFlags:
    """Return the booster flags for `path`, without those that only the `other` model accepts."""
    from ruletree.importers.file_kinds import is_foreign_file, is_xgboost_file

    if is_foreign_file(other) and not is_foreign_file(path):
        booster = replace(booster, classes=None)
    if is_xgboost_file(other) and not is_xgboost_file(path):
        booster = replace(booster, missing=None, rounds=None)
    return booster
