"""The flags that say what XGBoost's file leaves out."""

from typing import Annotated, Literal

from typer import Option

Missing = Annotated[
    float | None,
    Option(metavar="NUMBER", help="The missing= that an XGBoost model was fitted with, or nan."),
]
Rounds = Annotated[
    Literal["best", "all"] | None,
    Option(help="Whether an early-stopped XGBoost model is used up to its best round."),
]
