"""`ruletree audit`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from ruletree._base.errors import RuletreeError
from ruletree.cli.booster_flags import Missing, Rounds
from ruletree.cli.flags import (
    Classes,
    DataFile,
    Labels,
    ModelFile,
    ReasonCodes,
    ReferenceFile,
    Units,
    coded_columns,
    file_name,
    pairs,
    range_ends,
    reads_files,
)
from ruletree.cli.terminal import progress, tell
from ruletree.data.reading.options import ReadOptions

Texts = list[str] | None


@reads_files
def audit(
    model: ModelFile,
    data: DataFile,
    *,
    target: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The outcome, if there is one. Some rows may lack it."),
    ] = None,
    adverse: Annotated[
        str, Option(metavar="LABEL", help="The decision that a person is owed reasons for.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the audit.")],
    train: Annotated[
        str | None,
        Option(metavar="FILE", help="The training rows, for drift, reasons and similar cases."),
    ] = None,
    reference: ReferenceFile = None,
    reason_codes: ReasonCodes = None,
    group: Annotated[
        Texts, Option(metavar="COLUMN", help="Compare the groups in this column. Repeatable.")
    ] = None,
    id_column: Annotated[
        str | None,
        Option("--id", metavar="COLUMN", help="A patient or account, which intervals then count."),
    ] = None,
    fixed: Annotated[
        Texts,
        Option(metavar="COLUMN", help="A column that no suggested change may touch. Repeatable."),
    ] = None,
    ranges: Annotated[
        Texts,
        Option(
            "--range", metavar="COLUMN=LOW:HIGH", help="Limits on a suggested value. Repeatable."
        ),
    ] = None,
    directions: Annotated[
        Texts,
        Option(
            "--direction",
            metavar="COLUMN=up|down",
            help="The one way that a number can move. Repeatable.",
        ),
    ] = None,
    pos_label: Annotated[
        str | None,
        Option(metavar="CLASS", help="The class that sensitivity counts.  [default: --adverse]"),
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="P", help="Decide --pos-label from this probability on.")
    ] = None,
    prevalence: Annotated[
        float | None,
        Option(metavar="SHARE", help="Also give predictive values at this prevalence."),
    ] = None,
    cases: Annotated[
        list[int] | None,
        Option(
            "--case",
            metavar="N",
            min=0,
            help="Write a page for this row, counting from 0. Repeatable.",
        ),
    ] = None,
    cases_from: Annotated[
        str | None,
        Option(metavar="FILE", help="New people, whose rows --case counts in place of DATA's."),
    ] = None,
    show_rows: Annotated[
        bool, Option("--show-rows", help="Show the values of similar past cases on those pages.")
    ] = False,
    notice: Annotated[
        Literal["applicant", "patient"] | None,
        Option(help="Also write a notice for the person of each --case."),
    ] = None,
    decisions: Annotated[
        Texts,
        Option(
            "--decision", metavar="CLASS=TEXT", help="How a notice announces a class. Repeatable."
        ),
    ] = None,
    changeable: Annotated[
        Texts,
        Option(
            metavar="COLUMN", help="Where an applicant's notice may suggest a change. Repeatable."
        ),
    ] = None,
    wording: Annotated[
        Path | None,
        Option(metavar="FILE", help="A TOML file that rewords or translates the notices."),
    ] = None,
    include_rows: Annotated[
        bool,
        Option("--include-rows", help="Put the decisions, which are personal, in audit.html."),
    ] = False,
    labels: Labels = None,
    units: Units = None,
    classes: Classes = None,
    missing: Missing = None,
    rounds: Rounds = None,
    reading: ReadOptions,
) -> None:
    """Measure a classifier's decisions, compare groups, and give reasons."""
    from ruletree._base.output import EarlierSave
    from ruletree.auditing.audit import audit as audit_model
    from ruletree.auditing.audit import audited_classes
    from ruletree.auditing.manifest import COMMON_FILES, MANIFEST_FILE, MODEL_FILE
    from ruletree.cli.audit_files import explained_rows, read_for_model, read_inputs
    from ruletree.cli.models import open_model
    from ruletree.data.identifiers import repeating_id
    from ruletree.data.reading.for_model import class_named
    from ruletree.importers.adapter import OwnAdapter

    if notice is None and (decisions or changeable or wording):
        raise RuletreeError("--decision, --changeable and --wording need --notice.")
    for flag, value in ("--notice", notice), ("--cases-from", cases_from):
        if value is not None and not cases:
            raise RuletreeError(f"{flag} needs --case, the row of the person concerned.")
    inputs = model, data, train, reference, cases_from, wording
    EarlierSave(out / MANIFEST_FILE).check_replaceable([*COMMON_FILES, MODEL_FILE], inputs)
    loaded = open_model(model, classes, data, reading, [target], missing=missing, rounds=rounds)
    adapter = OwnAdapter(loaded)
    known = replace(adapter.target, classes=tuple(audited_classes(adapter)))
    reading = replace(reading, keeps_time=True)
    X, y = read_for_model(loaded, data, target, reading, group or (), keeps_unlabelled=True)
    if id_column is None:
        described = {*adapter.schema.positions, *(group or ())}
        id_column = repeating_id({name: X[name] for name in X if name not in described})
        if id_column is not None:
            tell(f"{id_column!r} repeats, and is taken as --id.")
    X_train = y_train = None
    if train is not None:
        X_train, y_train = read_for_model(loaded, train, target, reading)
    people = X if cases_from is None else read_inputs(loaded, cases_from, reading)
    with progress("Auditing") as advance:
        report = audit_model(
            loaded,
            X,
            y,
            adverse=class_named(adverse, known, "--adverse"),
            train=X_train,
            train_target=y_train,
            reference=None if reference is None else read_inputs(loaded, reference, reading),
            reason_codes=coded_columns(reason_codes),
            sensitive_features=group,
            groups=id_column,
            fixed=fixed or (),
            ranges=range_ends(ranges),
            directions=pairs("--direction", directions),
            pos_label=None if pos_label is None else class_named(pos_label, known, "--pos-label"),
            threshold=threshold,
            prevalence=prevalence,
            labels=pairs("--label", labels),
            units=pairs("--unit", units),
            show_rows=show_rows,
            data_name=file_name(data),
            include_rows=include_rows,
            progress=advance,
        )
        explained = explained_rows(report, people, cases or (), cases_from)
        pages = {f"case-{row}.html": case.to_html() for row, case in explained.items()}
        sentences = pairs("--decision", decisions, name_has_no_sign=True)
        for row, case in explained.items():
            if notice is not None:
                own = case.notice(
                    notice, decisions=sentences, changeable=changeable or (), wording=wording
                )
                pages[f"notice-{row}.html"] = own.to_html()
        report.save_with(out, pages, inputs)
    print(report)
    tell(f"Wrote the audit to {out}. Start with audit.html.")
    if pages:
        tell(f"The pages on people are {', '.join(pages)}.")
