"""`ruletree audit`: write an audit's folder, with optional pages and notices for individuals."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from typer import Option

from ruletree._base.errors import RuletreeError
from ruletree.cli import flags
from ruletree.cli.flags import Flags, Texts, file_name, option, pairs, repeatable
from ruletree.cli.terminal import progress, tell

if TYPE_CHECKING:
    import pandas as pd

    from ruletree.auditing.report import AuditReport


@dataclass(frozen=True)
class AuditFlags(Flags):
    """The flags for `ruletree.audit` that depend on neither the model nor the data."""

    topic = "Settings"

    fixed: Annotated[Texts, repeatable("COLUMN", "No suggested change may touch it.")] = None
    range: Annotated[Texts, repeatable("COLUMN=LOW:HIGH", "Limits on a suggested value.")] = None
    direction: Annotated[
        Texts, repeatable("COLUMN=up|down", "The one way that a number can move.")
    ] = None
    threshold: Annotated[
        float | None, option("P", "Decide --pos-label from this probability on.")
    ] = None
    prevalence: Annotated[
        float | None, option("SHARE", "Also give predictive values at this prevalence.")
    ] = None
    show_rows: Annotated[
        bool, Option("--show-rows", help="Show the values of similar past cases on case pages.")
    ] = False
    include_rows: Annotated[
        bool, Option("--include-rows", help="Put the decisions, which are personal, in audit.html.")
    ] = False

    def keywords(self) -> dict[str, Any]:
        """Return these flags as `audit` takes them."""
        keywords = self.given()
        keywords["ranges"] = flags.parse_ranges(keywords.pop("range", None))
        keywords["directions"] = pairs("--direction", keywords.pop("direction", None))
        return keywords


@dataclass(frozen=True)
class CaseFlags(Flags):
    """The flags that ask for case pages and decision notices about individual people."""

    topic = "Pages on people"

    case: Annotated[
        list[int] | None, repeatable("N", "Write a page for this row, counting from 0.", min=0)
    ] = None
    cases_from: Annotated[
        str | None, option("FILE", "New people, whose rows --case counts in place of DATA's.")
    ] = None
    notice: Annotated[
        Literal["applicant", "patient"] | None,
        Option(help="Also write a notice for the person of each --case."),
    ] = None
    decision: Annotated[Texts, repeatable("CLASS=TEXT", "How a notice announces a class.")] = None
    changeable: Annotated[
        Texts, repeatable("COLUMN", "Where an applicant's notice may suggest a change.")
    ] = None
    wording: Annotated[
        Path | None, option("FILE", "A TOML file that rewords or translates the notices.")
    ] = None

    def __post_init__(self) -> None:
        if self.notice is None and (self.decision or self.changeable or self.wording):
            raise RuletreeError("--decision, --changeable and --wording need --notice.")
        for flag, value in ("--notice", self.notice), ("--cases-from", self.cases_from):
            if value is not None and not self.case:
                raise RuletreeError(f"{flag} needs --case, the row of the person concerned.")

    def pages(self, report: "AuditReport", people: "pd.DataFrame") -> dict[str, str]:
        """Make the case pages and notices for these rows of `people`, by their files' names."""
        from ruletree.data.identifiers import names_an_entity

        pages, id_column = {}, next(filter(names_an_entity, people), None)
        sentences = pairs("--decision", self.decision, splits_at_first=True)
        for row in self.case or ():
            if people.empty:
                raise RuletreeError("There are no rows for --case.")
            if row >= len(people):
                last = len(people) - 1
                raise RuletreeError(
                    f"There is no row {row}: the last is {last:,}, counted from 0. To find the row "
                    "of an id, search the audit's page, which --include-rows gives its rows."
                )
            person, name = people.iloc[[row]], str(row)
            if id_column is not None:
                person = person.set_axis([f"{row} ({id_column} {people[id_column].iloc[row]})"])
            if self.cases_from is not None:
                source = file_name(self.cases_from)
                person = person.set_axis([f"{person.index[0]} of the new people in {source}"])
                name += "-of-" + re.sub(r"\W+", "-", Path(source).stem)
            case = report.explain(person)[0]
            pages[f"case-{name}.html"] = case.to_html()
            if self.notice is not None:
                pages[f"notice-{name}.html"] = case.notice(
                    self.notice,
                    decisions=sentences,
                    changeable=self.changeable or (),
                    wording=self.wording,
                ).to_html()
        return pages


def audit(
    model: flags.ModelFile,
    data: flags.DataFile,
    *,
    target: Annotated[
        str | None, option("COLUMN", "The outcome, if there is one. Some rows may lack it.")
    ] = None,
    adverse: Annotated[str | None, flags.ADVERSE] = None,
    out: Annotated[Path, option("DIR", "The folder for the audit.")],
    train: Annotated[
        str | None, option("FILE", "The training rows, for drift, reasons and similar cases.")
    ] = None,
    group: Annotated[Texts, repeatable("COLUMN", "Compare the groups in this column.")] = None,
    id: Annotated[
        str | None, option("COLUMN", "A patient or account, which intervals then count.")
    ] = None,
    pos_label: Annotated[
        str | None, option("CLASS", "The class that sensitivity counts.  [default: --adverse]")
    ] = None,
    weights: flags.WeightFlags,
    reasoning: flags.ReasonFlags,
    settings: AuditFlags,
    cases: CaseFlags,
    labels: flags.LabelFlags,
    booster: flags.BoosterFlags,
    reading: flags.ReadingFlags,
) -> None:
    """Measure a classifier's decisions, compare groups, and give reasons."""
    import ruletree as rt
    from ruletree._base.output import EarlierSave
    from ruletree.auditing.folder import COMMON_FILES, MANIFEST_FILE, MODEL_FILE
    from ruletree.auditing.follow_up import follow_up_of
    from ruletree.auditing.importing import audited_classes
    from ruletree.cli.inputs import RowReader, open_model, optional_class, rereadable
    from ruletree.columns.column import Column
    from ruletree.importers.adapter import OwnAdapter
    from ruletree.measures.row_groups import without_columns

    inputs = model, data, train, reasoning.reference, cases.cases_from, cases.wording
    EarlierSave(out / MANIFEST_FILE).check_replaceable([*COMMON_FILES, MODEL_FILE], inputs)
    data, options = rereadable(data, model), reading.options()
    loaded = open_model(model, booster, data, options, target=target)
    adapter = OwnAdapter(loaded)
    if follow_up_of(loaded) is not None:
        if adverse is not None or pos_label is not None or settings.threshold is None:
            raise RuletreeError(
                "A survival model needs --threshold, the risk from which its decision is adverse, "
                "and neither --adverse nor --pos-label."
            )
    else:
        audited_classes(adapter)  # Refuse a model without classes before any file is read.
        if adverse is None:
            raise RuletreeError("An audit needs --adverse, the decision that is owed reasons.")
    reader = RowReader.of(loaded, replace(options, keeps_time=True))
    weighed = [] if weights.column is None else [Column(weights.column)]
    with_weights = replace(reader, needed=[*reader.needed, *weighed])
    with progress("Reading", logs=False):
        X, y = with_weights.labelled(data, target, group or (), keeps_unlabelled=True)
    sample_weight = (
        weights.sample_weight(cast("pd.DataFrame", X)[weights.column]) if weighed else None
    )
    X = without_columns(X, [weights.column], loaded)
    if id is None:
        id = _find_id(X, {*adapter.schema.positions, *(group or ())})
    X_train, y_train = reader.labelled(train, target)
    people = X if cases.cases_from is None else reader.inputs(cases.cases_from)
    with progress("Auditing") as advance:
        report = rt.audit(
            loaded,
            X,
            y,
            adverse=optional_class(adverse, reader.outcome, "--adverse"),
            pos_label=optional_class(pos_label, reader.outcome),
            train=X_train,
            train_target=y_train,
            reference=reader.inputs(reasoning.reference),
            reason_codes=reasoning.codes(),
            sensitive_features=group,
            groups=id,
            sample_weight=sample_weight,
            data_name=file_name(data),
            progress=advance,
            **settings.keywords(),
            **labels.keywords(),
        )
        pages = cases.pages(report, people)
        report.save_with(out, pages, inputs)
    print(report)
    tell(f"Wrote the audit to {out}. Start with audit.html.")
    if pages:
        tell(f"The pages on people are {', '.join(pages)}.")


def _find_id(X: "pd.DataFrame", known: set[str]) -> str | None:
    """Return and announce an id column with repeated values, outside `known`, or None."""
    from ruletree.data.identifiers import repeating_id

    found = repeating_id({name: X[name] for name in X if name not in known})
    if found is not None:
        tell(f"{found!r} repeats, and is taken as --id.")
    return found
