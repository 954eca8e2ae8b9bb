"""What a diagram's boxes hold: wrapped text, conditions and figures, as Graphviz's HTML labels."""

import html
import re
from collections.abc import Iterable, Sequence
from enum import Enum

from ruletree._base.colours import FADED, INK, LINE, MUTED, WHITE, ink_on, tint
from ruletree._base.wording import join_words, label_text, name_text, one_line
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition, or_missing, phrases
from ruletree.outcomes.drawing import DrawnSummary

_CHARACTER_WIDTH = 0.56  # Of the font's size, on average. It is generous for Helvetica.
_WIDE = re.compile("[\u2e80-\u9fff\uac00-\ud7a3\uff00-\uff60]")  # Chinese, Japanese and Korean.
# A line may break before any of these. A sign stays with its number, and no word is this long.
_UNBROKEN = re.compile(r"\s*(?:[\u2e80-\u9fff]|(?:[<>=≤≥] )?[^\s\u2e80-\u9fff]{1,60})")


# Text.


def _length(text: str) -> int:
    return len(text) + len(_WIDE.findall(text))


def text_width(text: str, size: float) -> int:
    """Estimate the width of a line of text, in the unit of its font's size."""
    return round(_length(text) * size * _CHARACTER_WIDTH)


def characters_in(width: float, size: float) -> int:
    """Estimate how many characters of this size fit in a width."""
    return int(width / (size * _CHARACTER_WIDTH))


def text_lines(text: str, characters: int) -> list[str]:
    """Break a text into lines of at most so many characters. A longer word stays whole."""
    lines = [""]
    for piece in _UNBROKEN.findall(one_line(text)):
        if lines[-1] and _length(lines[-1] + piece) > characters:
            lines.append(piece.lstrip())
        else:
            lines[-1] += piece
    return lines


def widest(texts: Iterable[str], characters: int, size: int) -> int:
    """Estimate the width of the longest line, once these texts are wrapped."""
    lines = (line for text in texts for line in text_lines(text, characters))
    return max((text_width(line, size) for line in lines), default=0)


def escaped(text: str) -> str:
    """Escape text for one of Graphviz's HTML-like labels, in which it still expands backslashes."""
    return html.escape(one_line(text)).replace("\\", "\\\\").replace("]", "&#93;") or " "


def wrapped(text: str, characters: int, align: str = "CENTER") -> str:
    """Escape a text, and break it into lines of at most so many characters."""
    return "".join(f'{escaped(line)}<BR ALIGN="{align}"/>' for line in text_lines(text, characters))


def small(markup: str, colour: str = MUTED) -> str:
    """Set markup in the smallest font."""
    return f'<FONT POINT-SIZE="10" COLOR="{colour}">{markup}</FONT>'


# Conditions. In a diagram, a column of Booleans, or of 0 and 1, reads as yes and no.


def condition_words(condition: Condition, schema: Schema) -> str:
    """Word one condition, such as "smokes is yes (1)" for "smokes > 0"."""
    if _is_yes_or_no(condition, schema):
        word = "yes (1)" if condition.direction > 0 else "no (0)"
        return or_missing(f"{name_text(condition.column)} is {word}", condition)
    return str(_booleans_as_words(condition))


def phrase_words(conditions: Iterable[Condition], schema: Schema) -> list[str]:
    """Word each phrase of a conjunction. Two bounds on one column read as one range."""
    worded = list(map(_booleans_as_words, conditions))
    by_text = {str(condition): condition_words(condition, schema) for condition in worded}
    return [by_text.get(text, text) for text, _ in phrases(worded)]


def yes_no_notes(conditions: Iterable[Condition], schema: Schema) -> list[str]:
    """Tell the reader where other numbers go in a column that is worded as yes and no."""
    names = dict.fromkeys(label_text(c.column) for c in conditions if _is_yes_or_no(c, schema))
    return [f"In {join_words(names, 'and')}, any number above 0 counts as yes."] if names else []


def _is_yes_or_no(condition: Condition, schema: Schema) -> bool:
    """Say whether the condition parts the 0s from the 1s of a column that has no other values."""
    is_cut_at_zero = condition.operator in (">", "<=") and condition.operand == 0
    return is_cut_at_zero and schema[condition.column].is_zero_or_one


def _booleans_as_words(condition: Condition) -> Condition:
    if not condition.is_set:
        return condition
    words = [("yes" if c else "no") if isinstance(c, bool) else c for c in condition.operand]
    return condition.replaced(operand=tuple(words))


# Tables and boxes. Further keywords are the attributes of the element.


class Emphasis(Enum):
    """How a box or an arrow stands to the path of a highlighted row. The value is its colour."""

    PLAIN = LINE  # No row is highlighted.
    ON_PATH = INK
    OFF_PATH = FADED

    @staticmethod
    def of(is_on_path: bool | None) -> "Emphasis":
        """Return the emphasis on or off the path, or the plain one for None."""
        return {None: Emphasis.PLAIN, True: Emphasis.ON_PATH, False: Emphasis.OFF_PATH}[is_on_path]

    def marked(self, markup: str) -> str:
        """Make the markup bold if it is on the path."""
        return f"<B>{markup}</B>" if self is Emphasis.ON_PATH else markup

    def faded(self, fill: str) -> str:
        """Lighten a background if it is off the path."""
        return tint(fill, 0.25) if self is Emphasis.OFF_PATH else fill


def _settings(attributes: dict[str, object]) -> str:
    return "".join(f' {name.upper()}="{value}"' for name, value in attributes.items())


def cell(markup: str = "", **attributes: object) -> str:
    return f"<TD{_settings(attributes)}>{markup}</TD>"


def table(rows: Iterable[Sequence[str]], padding: int = 2, **attributes: object) -> str:
    body = "".join(f"<TR>{''.join(cells)}</TR>" for cells in rows)
    plain = {"border": 0, "cellspacing": 0, "cellpadding": padding}
    return f"<TABLE{_settings(plain | attributes)}>{body}</TABLE>"


def box(
    rows: Sequence[Sequence[str]], emphasis: Emphasis, fill: str = WHITE, **attributes: object
) -> str:
    """Make a table with a frame."""
    frame = {"border": 2 if emphasis is Emphasis.ON_PATH else 1, "color": emphasis.value}
    return table(rows, 2, cellborder=0, bgcolor=emphasis.faded(fill), **frame | attributes)


def prediction_cell(summary: DrawnSummary, emphasis: Emphasis, characters: int, width: int) -> str:
    fill = emphasis.faded(summary.colour)
    text = wrapped(summary.prediction, characters)
    return cell(f'<FONT COLOR="{ink_on(fill)}"><B>{text}</B></FONT>', bgcolor=fill, width=width)


def bar(summary: DrawnSummary, width: int) -> str:
    """Paint a summary's bar. It is empty text for a summary of no rows."""
    cells = []
    painted = 0
    for end, colour in summary.bar(least_span=2 / width):
        if length := round(end * width) - painted:
            cells.append(cell(bgcolor=colour, width=length, height=5, fixedsize="TRUE"))
            painted += length
    frame = {"color": LINE, "width": width + 2, "height": 7, "fixedsize": "TRUE"}
    return table([cells], 0, border=1, cellborder=0, **frame) if cells else ""


def figure_rows(summary: DrawnSummary, figures: Sequence[str]) -> list[list[str]]:
    """Make the lines of a box below its title: these figures, the rows, and the bar."""
    if not summary.rows:
        return []
    lines = "".join(wrapped(text, 16) for text in figures) + wrapped(summary.rows, 22)
    rows = [[cell(small(lines, INK), cellpadding=3)]]
    return [*rows, [cell(painted, cellpadding=4)]] if (painted := bar(summary, 56)) else rows


def outcome_box(summary: DrawnSummary, emphasis: Emphasis, width: int) -> str:
    """Make a box with a prediction above its training figures."""
    title = prediction_cell(summary, emphasis, 14, width)
    return box([[title], *figure_rows(summary, summary.figures)], emphasis, summary.shading)
