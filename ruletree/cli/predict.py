"""`ruletree predict`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from ruletree._base.errors import RuletreeError
from ruletree.cli.booster_flags import Missing, Rounds
from ruletree.cli.flags import (
    Classes,
    DataFile,
    ModelFile,
    ReasonCodes,
    ReferenceFile,
    coded_columns,
    reads_files,
)
from ruletree.cli.terminal import progress
from ruletree.data.reading.options import ReadOptions

_NOT_CSV = (".xlsx", ".xls", ".parquet", ".pq", ".gz", ".json")


@reads_files
def predict(
    model: ModelFile,
    data: DataFile,
    *,
    out: Annotated[Path | None, Option(metavar="FILE", help="By default, standard output.")] = None,
    pos_label: Annotated[
        str | None, Option(metavar="CLASS", help="Also give every row's probability of this class.")
    ] = None,
    reasons: Annotated[
        bool, Option("--reasons", help="Give reasons too. It needs --adverse and --reference.")
    ] = False,
    adverse: Annotated[
        str | None, Option(metavar="LABEL", help="The decision that a person is owed reasons for.")
    ] = None,
    reference: ReferenceFile = None,
    reason_codes: ReasonCodes = None,
    classes: Classes = None,
    missing: Missing = None,
    rounds: Rounds = None,
    reading: ReadOptions,
) -> None:
    """Write the table as CSV, with each row's prediction, its probability, rule and reasons."""
    from ruletree._base.output import check_not_inputs, open_atomically
    from ruletree.cli.models import open_model
    from ruletree.data.reading.for_model import class_named
    from ruletree.export.predictions import predict_file
    from ruletree.model.core.predictor import predictor_of

    check_not_inputs([out], [model, data, reference])
    if out is not None and out.suffix.lower() in _NOT_CSV:
        raise RuletreeError(f"The output is CSV, so it cannot be named {out.name}.")
    if reasons and (adverse is None or reference is None):
        raise RuletreeError(
            "--reasons needs --adverse, and --reference rows such as the training rows."
        )
    if not reasons and (adverse is not None or reference is not None or reason_codes):
        raise RuletreeError("--adverse, --reference and --reason-code apply only with --reasons.")
    loaded = open_model(
        model, classes, data, reading, only_scores=not reasons, missing=missing, rounds=rounds
    )
    known = predictor_of(loaded).target
    positive = None if pos_label is None else class_named(pos_label, known, "--pos-label")
    more_columns = None
    if adverse is not None and reference is not None:
        from ruletree.auditing.streamed_reasons import StreamedReasons
        from ruletree.cli.audit_files import read_inputs

        label = class_named(adverse, known, "--adverse")
        rows = read_inputs(loaded, reference, reading)
        more_columns = StreamedReasons(loaded, label, rows, coded_columns(reason_codes)).columns
    with (
        open_atomically(out) if out else nullcontext(sys.stdout.buffer) as file,
        progress("Predicting") as advance,
    ):
        for text, share in predict_file(loaded, data, reading, positive, more_columns):
            file.write(text)
            advance(share)
