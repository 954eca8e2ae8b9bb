"""The colours and labels that diagrams and plots share."""

import html
import re
from collections.abc import Iterable, Sequence

import numpy as np

from ruletree._base.wording import one_line

# Okabe and Ito's palette for colour-blind readers. Every coloured box also names its class.
PALETTE = ("#E69F00", "#56B4E9", "#009E73", "#F0E442", "#CC79A7", "#0072B2", "#D55E00", "#999999")
WHITE = "#FFFFFF"
INK = "#1A1A1A"
MUTED = "#555555"
LINE = "#8A8A8A"
FADED = "#D0D0D0"

_CHARACTER_WIDTH = 0.56  # Of the font's size, on average. It is generous for Helvetica.
_WIDE = "\u2e80-\u9fff\uac00-\ud7a3\uff00-\uff60"  # Chinese, Japanese and Korean.
# A line may break before any of these. A sign stays with its number, and no word is this long.
_UNBROKEN = re.compile(r"\s*(?:[\u2e80-\u9fff]|(?:[<>=≤≥] )?[^\s\u2e80-\u9fff]{1,60})")


def class_colour(code: int) -> str:
    """Beyond eight classes the palette comes round again, lighter each time."""
    return tint(PALETTE[code % len(PALETTE)], 0.5 ** (code // len(PALETTE)))


def _channels(colour: str) -> np.ndarray:
    return np.array(list(bytes.fromhex(colour[1:])))


def tint(colour: str, strength: float) -> str:
    """The colour mixed with white. A strength of 0 gives white, and 1 the colour itself."""
    channels = np.rint(255 - (255 - _channels(colour)) * strength)
    return "#" + bytes(channels.astype(np.uint8)).hex()


def ink_on(colour: str) -> str:
    """The colour of text that can be read on this background."""
    brightness = _channels(colour) @ [0.299, 0.587, 0.114]
    return INK if brightness > 125 else WHITE


def escaped(text: str) -> str:
    """Text for one of Graphviz's HTML-like labels, in which it still expands backslashes."""
    return _as_markup(one_line(text))


def _as_markup(line: str) -> str:
    return html.escape(line).replace("\\", "\\\\").replace("]", "&#93;") or " "


def _length(text: str) -> int:
    return len(text) + len(re.findall(f"[{_WIDE}]", text))


def text_width(text: str, size: float) -> int:
    """Roughly, in points."""
    return round(_length(text) * size * _CHARACTER_WIDTH)


def characters_in(width: float, size: float) -> int:
    return int(width / (size * _CHARACTER_WIDTH))


def text_lines(text: str, width: int) -> list[str]:
    """Lines of at most `width` characters, except for a longer word, which stays whole."""
    lines = [""]
    for piece in _UNBROKEN.findall(one_line(text)):
        if lines[-1] and _length(lines[-1] + piece) > width:
            lines.append(piece.lstrip())
        else:
            lines[-1] += piece
    return lines


def wrapped(text: str, width: int, align: str = "CENTER") -> str:
    """Those lines, escaped."""
    # The text is on one line already, and a second escape would double its backslashes.
    return "".join(f'{_as_markup(line)}<BR ALIGN="{align}"/>' for line in text_lines(text, width))


def small(markup: str, colour: str = MUTED) -> str:
    return f'<FONT POINT-SIZE="10" COLOR="{colour}">{markup}</FONT>'


def _settings(attributes: dict[str, str]) -> str:
    return "".join(f' {name.upper()}="{value}"' for name, value in attributes.items())


def cell(markup: str, **attributes: str) -> str:
    return f"<TD{_settings(attributes)}>{markup}</TD>"


def table(rows: Iterable[Sequence[str]], padding: int = 2, **attributes: str) -> str:
    body = "".join(f"<TR>{''.join(cells)}</TR>" for cells in rows)
    plain = {"border": "0", "cellspacing": "0", "cellpadding": str(padding)}
    return f"<TABLE{_settings(plain | attributes)}>{body}</TABLE>"
