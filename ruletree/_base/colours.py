"""The colours that diagrams, charts and pages share."""

# Okabe and Ito's palette for colour-blind readers. Every coloured box also names its class.
PALETTE = ("#E69F00", "#56B4E9", "#009E73", "#F0E442", "#CC79A7", "#0072B2", "#D55E00", "#999999")
WHITE = "#FFFFFF"
INK = "#1A1A1A"
DARK_GREY = "#333333"
MUTED = "#555555"
LINE = "#8A8A8A"
GREY_SHADING = "#A0A0A0"
FADED = "#D0D0D0"


def tint(colour: str, strength: float) -> str:
    """Mix a colour with white. A strength of 0 gives white, and 1 the colour itself."""
    channels = (round(255 - (255 - channel) * strength) for channel in bytes.fromhex(colour[1:]))
    return "#" + bytes(channels).hex()


def class_colour(code: int) -> str:
    """Return the colour of a class. After eight classes the palette repeats, lighter each time."""
    return tint(PALETTE[code % len(PALETTE)], 0.5 ** (code // len(PALETTE)))


def risk_shading(risk: float, is_grey: bool = False) -> str:
    """Return a background that darkens with the risk. The power keeps small risks apart."""
    return tint(GREY_SHADING if is_grey else "#F08A4B", risk**0.7)


def ink_on(colour: str) -> str:
    """Return the colour of text that can be read on this background."""
    red, green, blue = bytes.fromhex(colour[1:])
    return INK if 0.299 * red + 0.587 * green + 0.114 * blue > 125 else WHITE
