"""`ruletree predict`: a file's rows with their predictions, streamed as CSV."""

import sys
from contextlib import nullcontext
from typing import Annotated

from typer import Option

from ruletree._base.errors import RuletreeError
from ruletree.cli import flags
from ruletree.cli.flags import option
from ruletree.cli.terminal import progress

_NOT_CSV = (".xlsx", ".xls", ".parquet", ".pq", ".gz", ".json")


def predict(
    model: flags.ModelFile,
    data: flags.DataFile,
    *,
    out: flags.OutFile = None,
    pos_label: Annotated[
        str | None, option("CLASS", "Also give every row's probability of this class.")
    ] = None,
    reasons: Annotated[
        bool, Option("--reasons", help="Give reasons too. It needs --adverse and --reference.")
    ] = False,
    adverse: Annotated[str | None, flags.ADVERSE] = None,
    reasoning: flags.ReasonFlags,
    booster: flags.BoosterFlags,
    reading: flags.ReadingFlags,
) -> None:
    """Write the table as CSV, with each row's prediction, its probability, rule and reasons."""
    from ruletree._base.output import check_not_inputs, open_atomically
    from ruletree.cli.inputs import RowReader, open_model, optional_class, rereadable
    from ruletree.export.predictions import predict_file

    check_not_inputs([out], [model, data, reasoning.reference])
    if out is not None and out.suffix.lower() in _NOT_CSV:
        raise RuletreeError(f"The output is CSV, so it cannot be named {out.name}.")
    if reasons and (adverse is None or reasoning.reference is None):
        raise RuletreeError(
            "--reasons needs --adverse, and --reference rows such as the training rows."
        )
    if not reasons and (adverse is not None or reasoning.given()):
        raise RuletreeError("--adverse, --reference and --reason-code apply only with --reasons.")
    data, options = rereadable(data, model), reading.options()
    loaded = open_model(model, booster, data, options, only_scores=not reasons)
    reader = RowReader.of(loaded, options)
    positive = optional_class(pos_label, reader.outcome)
    more_columns = None
    if (label := optional_class(adverse, reader.outcome, "--adverse")) is not None:
        from ruletree.auditing.decision_table import StreamedReasons

        reference = reader.inputs(reasoning.reference)
        more_columns = StreamedReasons(loaded, label, reference, reasoning.codes()).columns
    with (
        open_atomically(out) if out else nullcontext(sys.stdout.buffer) as file,
        progress("Predicting") as advance,
    ):
        for text, share in predict_file(loaded, data, options, positive, more_columns):
            file.write(text)
            advance(share)
