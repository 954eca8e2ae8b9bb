"""The training rows at a node or a rule: in words, as a bar and as shading."""

from collections.abc import Sequence
from itertools import accumulate

from ruletree._base.wording import count_text, label_text, plural, rounded_text
from ruletree.export.look import Look
from ruletree.export.style import INK, LINE, WHITE, cell, ink_on, small, table, tint, wrapped
from ruletree.model.core.rule import Rule

_MAX_NAMED_SHARES = 3


def percent_text(share: float) -> str:
    """Whole percents, except where those would hide a rare case."""
    percent = share * 100
    if 0 < percent < 0.1:
        return "<0.1%"
    if 99.9 < percent < 100:
        return ">99.9%"
    return f"{percent:.1f}%" if 0 < percent < 9.95 or 99 < percent < 100 else f"{percent:.0f}%"


class NodeFigures:
    """For the rules of one diagram, whose numbers share a scale."""

    def __init__(self, look: Look, rules: Sequence[Rule]) -> None:
        self._look = look
        self._target = look.target
        if not look.target.classes:
            means = [float(rule.prediction) for rule in rules]
            self._mean_range = (min(means), max(means))
            lows, highs = zip(*map(_one_deviation, rules), strict=True)
            self._bar_range = (min(lows), max(highs))

    def note(self) -> str:
        if not self._target.classes:
            low, high = (rounded_text(end, self._target.digits - 1) for end in self._bar_range)
            shown = f"Bars span the mean ± its standard deviation (SD), out of {low} to {high}."
        elif self._look.event is None:
            shown = "Bars show the share of each class."
        else:
            event = label_text(self._target.classes[self._look.event])
            shown = f"Bars show the share with the outcome {event}."
        return f"Counts are {self._target.row_noun}s. {shown}"

    def prediction_text(self, rule: Rule) -> str:
        if self._target.classes:
            return str(rule.prediction)
        return self._target.value_text(rule.prediction)

    def prediction_colour(self, rule: Rule) -> str:
        if self._target.classes:
            return self._look.colour(self._target.code(rule.prediction))
        return self.shading(rule)

    def prediction_cell(self, rule: Rule, characters: int, *, is_faded: bool, **style: str) -> str:
        fill = self.prediction_colour(rule)
        if is_faded:
            fill = tint(fill, 0.25)
        text = wrapped(self.prediction_text(rule), characters)
        return cell(f'<FONT COLOR="{ink_on(fill)}"><B>{text}</B></FONT>', bgcolor=fill, **style)

    def shading(self, rule: Rule) -> str:
        if not self._target.classes:
            return self._look.shading(0.1 + 0.9 * _place(float(rule.prediction), self._mean_range))
        if self._look.event is None or not has_rows(rule):
            return WHITE
        return self._look.risk_shading(_share(rule, self._look.event))

    def rows_text(self, rule: Rule) -> str:
        """For example "49 of 120 rows", where 49 had the event."""
        evidence = rule.evidence
        rows = plural(evidence.weight, "row")
        if self._look.event is None or not has_rows(rule):
            return rows
        return f"{count_text(evidence.counts[self._look.event])} of {rows}"

    def summary(self, rule: Rule, *, with_mean: bool) -> list[str]:
        """The event rate, the largest class shares, or the mean and the spread."""
        if not has_rows(rule):
            return []
        classes = self._target.classes
        if not classes:
            texts = [f"mean {self.prediction_text(rule)}"] if with_mean else []
            spread = rule.evidence.spread
            return texts if spread is None else [*texts, f"SD {rounded_text(spread, 3)}"]
        codes = _by_share(rule) if self._look.event is None else [self._look.event]
        n_named = len(codes) if len(codes) <= _MAX_NAMED_SHARES else _MAX_NAMED_SHARES - 1
        texts = [self._share_text(rule, code) for code in codes[:n_named]]
        if others := codes[n_named:]:
            share = sum(_share(rule, code) for code in others)
            texts.append(f"{len(others)} more: {percent_text(share)}")
        return texts

    def _share_text(self, rule: Rule, code: int) -> str:
        label = self._target.classes[code]
        name = f"class {label}" if str(label)[:1].isdigit() else str(label)
        return f"{name}: {percent_text(_share(rule, code))}"

    def bar_parts(self, rule: Rule, least: float) -> list[tuple[float, str]]:
        """Where each ends, out of 1, and its colour. A spread is at least so long."""
        look = self._look
        if not self._target.classes:
            start, end = (_place(end, self._bar_range) for end in _one_deviation(rule))
            start = min(start, 1 - least)
            return [(start, WHITE), (max(end, start + least), look.accent), (1, WHITE)]
        if look.event is not None:
            return [(_share(rule, look.event), look.accent), (1, WHITE)]
        codes = _by_share(rule)  # The order of the summary.
        ends = accumulate(_share(rule, code) for code in codes)
        return list(zip(ends, map(look.colour, codes), strict=True))

    def bar(self, rule: Rule, width: int) -> str:
        cells = []
        drawn = 0
        for end, colour in self.bar_parts(rule, 2 / width):
            if length := round(end * width) - drawn:
                size = {"width": str(length), "height": "5", "fixedsize": "TRUE"}
                cells.append(cell("", bgcolor=colour, **size))
                drawn += length
        frame = {"width": str(width + 2), "height": "7", "fixedsize": "TRUE"}
        return table([cells], padding=0, border="1", cellborder="0", color=LINE, **frame)

    def rows(self, rule: Rule, *, with_mean: bool, characters: int = 16) -> list[list[str]]:
        """The lines of a box, below its title."""
        if not rule.evidence.counted:
            return []
        texts = [*self.summary(rule, with_mean=with_mean), self.rows_text(rule)]
        lines = "".join(wrapped(text, characters) for text in texts[:-1])
        rows = [
            [cell(small(lines + wrapped(texts[-1], max(characters, 22)), INK), cellpadding="3")]
        ]
        return [*rows, [cell(self.bar(rule, 56), cellpadding="4")]] if has_rows(rule) else rows


def has_rows(rule: Rule) -> bool:
    return rule.evidence.counted and rule.evidence.weight > 0


def _share(rule: Rule, code: int) -> float:
    return rule.evidence.counts[code] / sum(rule.evidence.counts)


def _by_share(rule: Rule) -> list[int]:
    """The codes of the classes that it has, the commonest first."""
    counts = rule.evidence.counts
    return sorted((code for code, n in enumerate(counts) if n), key=lambda code: -counts[code])


def _one_deviation(rule: Rule) -> tuple[float, float]:
    spread = rule.evidence.spread or 0.0
    return float(rule.prediction) - spread, float(rule.prediction) + spread


def _place(number: float, ends: tuple[float, float]) -> float:
    low, high = ends
    return (number - low) / (high - low) if high > low else 0.5
