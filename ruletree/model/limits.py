"""The sizes past which input is refused. docs/limits.md states them."""

MOST_FILE_COLUMNS = 20_000
MOST_COLUMNS = 5_000_000
MOST_CATEGORIES = 100_000
MOST_CLASSES = 1_000
MOST_MODEL_BYTES = 1_000_000_000
