"""`ruletree prove`."""

from typing import Annotated

from typer import Argument, Exit, Option

from ruletree._base.errors import RuletreeError
from ruletree.cli.booster_flags import Missing, Rounds
from ruletree.cli.flags import (
    Classes,
    CompleteRows,
    ModelFile,
    PossibleRanges,
    TimeLimit,
    range_ends,
    reads_files,
)
from ruletree.data.reading.options import ReadOptions


@reads_files
def prove(
    model: ModelFile,
    claim: Annotated[
        str | None, Argument(metavar="[CLAIM]", help='Such as "IF age < 18 THEN bad".')
    ] = None,
    *,
    monotone: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN=+|-",
            help="A higher value never turns --pos-label into another class (+), or a lower one "
            "never does (-). Repeatable.",
        ),
    ] = None,
    ignores: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="This column never changes a decision. Repeatable."),
    ] = None,
    pos_label: Annotated[
        str | None, Option(metavar="CLASS", help="The class that --monotone is about.")
    ] = None,
    data: Annotated[
        str | None, Option(metavar="FILE", help="Real rows, to keep a counterexample near them.")
    ] = None,
    ranges: PossibleRanges = None,
    complete_rows: CompleteRows = False,
    time_limit: TimeLimit = 60,
    classes: Classes = None,
    missing: Missing = None,
    rounds: Rounds = None,
    reading: ReadOptions,
) -> None:
    """Prove a claim for every possible row. Exit 1 if it is refuted or unknown."""
    from ruletree.cli.choosing import monotonic_signs
    from ruletree.cli.models import open_model
    from ruletree.data.reading.for_model import class_named, read_matching
    from ruletree.importers.proving import prove as prove_claim
    from ruletree.proofs.forms import provable_of

    if sum(given is not None for given in (claim, monotone, ignores)) != 1:
        raise RuletreeError("Give exactly one of a claim, --monotone and --ignores.")
    loaded = open_model(model, classes, data, reading, missing=missing, rounds=rounds)
    provable = provable_of(loaded, "ruletree prove")
    known = provable.target
    positive = None if pos_label is None else class_named(pos_label, known, "--pos-label")
    if monotone and known.classes and known.stated_pos_label(positive) is None:
        raise RuletreeError("--monotone needs --pos-label, the class that it is about.")
    X = None
    if data is not None:
        optional = [column for column in provable.schema.columns if not column.is_dropped]
        X = read_matching(data, reading, provable.needed_columns, optional, ())
        X = X.reset_index(drop=True)
    proof = prove_claim(
        loaded,
        claim,
        monotonic_cst=monotonic_signs(monotone),
        ignores=ignores,
        pos_label=positive,
        X=X,
        ranges=range_ends(ranges),
        complete_rows=complete_rows,
        time_limit=time_limit,
    )
    print(proof)
    if not proof:
        raise Exit(1)
