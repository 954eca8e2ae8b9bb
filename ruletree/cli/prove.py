"""`ruletree prove`: a claim about every possible row."""

from dataclasses import replace
from typing import Annotated

from typer import Argument, Exit

from ruletree._base.errors import RuletreeError
from ruletree.cli import flags
from ruletree.cli.flags import Texts, option, repeatable
from ruletree.cli.terminal import progress

_MONOTONE_HELP = (
    "A higher value never turns --pos-label into another class (+), or a lower one never does (-)."
)


def prove(
    model: flags.ModelFile,
    claim: Annotated[
        str | None, Argument(metavar="[CLAIM]", help='Such as "IF age < 18 THEN bad".')
    ] = None,
    *,
    monotone: Annotated[Texts, repeatable("COLUMN=+|-", _MONOTONE_HELP)] = None,
    ignores: Annotated[Texts, repeatable("COLUMN", "This column never changes a decision.")] = None,
    pos_label: Annotated[str | None, option("CLASS", "The class that --monotone is about.")] = None,
    data: Annotated[
        str | None, option("FILE", "Real rows, to keep a counterexample near them.")
    ] = None,
    assumptions: flags.ProofFlags,
    booster: flags.BoosterFlags,
    reading: flags.ReadingFlags,
) -> None:
    """Prove a claim for every possible row. Exit 1 if it is refuted or unknown."""
    import ruletree as rt
    from ruletree.cli.inputs import RowReader, open_model, optional_class, rereadable

    if sum(given is not None for given in (claim, monotone, ignores)) != 1:
        raise RuletreeError("Give exactly one of a claim, --monotone and --ignores.")
    with progress("Proving", logs=False):
        data, options = data and rereadable(data, model), reading.options()
        loaded = open_model(model, booster, data, options)
        reader = RowReader.of(loaded, options)
        reader = replace(reader, optional=[own for own in reader.optional if not own.is_dropped])
        with flags.errors_naming_flags({"monotonic_cst": "--monotone", "pos_label": "--pos-label"}):
            proof = rt.prove(
                loaded,
                claim,
                monotonic_cst=flags.parse_monotone(monotone) or None,
                ignores=ignores,
                pos_label=optional_class(pos_label, reader.outcome),
                X=reader.inputs(data),
                **assumptions.keywords(),
            )
    print(proof)
    if not proof:
        raise Exit(1)
