"""How diagrams show class counts: the share of one class (the event), or the shares of all."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from ruletree._base.colours import DARK_GREY, WHITE, class_colour, risk_shading, tint
from ruletree._base.wording import Label, count_text, label_text, plural
from ruletree.outcomes.drawing import Drawing, DrawnSummary
from ruletree.outcomes.outcome import Outcome, Summary

_MAX_NAMED_SHARES = 3
_SHRUNK_NOTE = "What rests on few rows is shrunk towards the larger group."


def draw_classes(
    target: Outcome, summaries: Sequence[tuple[Label, Summary]], event: int | None, is_grey: bool
) -> Drawing:
    """Draw each prediction with its counts. `event` is the code of the class to shade, if any."""
    colours = _colours(len(target.classes), event, is_grey)

    def draw(prediction: Label, summary: Summary) -> DrawnSummary:
        rows = plural(summary.weight, "row")
        colour = colours[target.code(prediction)]
        drawn = DrawnSummary(prediction=target.bare_text(prediction), colour=colour, rows=rows)
        if not summary.weight:
            return drawn
        counts, total = summary.counts, sum(summary.counts)
        by_class = [count / total for count in counts]
        if target.is_shrunk and summary.probabilities:
            by_class = list(summary.probabilities)
        likeliest_first = sorted(range(len(counts)), key=lambda code: -by_class[code])
        codes = [code for code in likeliest_first if by_class[code]] if event is None else [event]
        shares = [by_class[code] for code in codes]
        figures = _share_texts([target.classes[code] for code in codes], shares)
        bar = [(end, colours[code]) for end, code in zip(accumulate(shares), codes, strict=True)]
        drawn = replace(drawn, figures=figures, inner_figures=figures, shares=bar)
        if event is None:
            n_right = count_text(counts[target.code(prediction)])
            return replace(drawn, rows=f"{n_right} of {rows}") if target.is_shrunk else drawn
        rows = f"{count_text(counts[event])} of {rows}"
        shading = risk_shading(shares[0], is_grey)
        return replace(drawn, rows=rows, shading=shading, shares=[*bar, (1, WHITE)])

    outcome = "" if event is None else label_text(target.classes[event])
    if not target.is_shrunk:
        note = (
            f"Bars show the share {f'with the outcome {outcome}' if outcome else 'of each class'}."
        )
    elif outcome:
        note = f"Bars show the risk of {outcome}. “3 of 9” means that 3 had it. {_SHRUNK_NOTE}"
    else:
        note = f"Bars show probabilities. “3 of 9” means that 3 had that class. {_SHRUNK_NOTE}"
    return [draw(*pair) for pair in summaries], note


def _colours(n_classes: int, event: int | None, is_grey: bool) -> list[str]:
    """Colour the classes. An event is dark and the others are light, so they differ in grey too."""
    codes = range(n_classes)
    if event is not None:
        dark, light = (DARK_GREY, WHITE) if is_grey else ("#A03C00", "#DCEEF9")
        return [dark if code == event else light for code in codes]
    if is_grey:
        return [tint(DARK_GREY, 1 - 0.85 * code / max(1, n_classes - 1)) for code in codes]
    return list(map(class_colour, codes))


def _share_texts(labels: Sequence[Label], shares: Sequence[float]) -> list[str]:
    """Write each class's share, such as "bad: 41%". Of many classes, the last are summed."""
    names = [f"class {label}" if str(label)[:1].isdigit() else str(label) for label in labels]
    if len(names) > _MAX_NAMED_SHARES:
        n_named = _MAX_NAMED_SHARES - 1
        names = [*names[:n_named], f"{len(names) - n_named} more"]
        shares = [*shares[:n_named], sum(shares[n_named:])]
    return [f"{name}: {_percent_text(share)}" for name, share in zip(names, shares, strict=True)]


def _percent_text(share: float) -> str:
    """Write a share in whole percents, except where those would hide a rare case."""
    percent = share * 100
    if 0 < percent < 0.1:
        return "<0.1%"
    if 99.9 < percent < 100:
        return ">99.9%"
    return f"{percent:.1f}%" if 0 < percent < 9.95 or 99 < percent < 100 else f"{percent:.0f}%"
