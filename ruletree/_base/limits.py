"""The sizes past which input is refused. docs/limits.md states them."""

MAX_FILE_COLUMNS = 20_000
MAX_LINE_LENGTH = 10_000_000
MAX_CELL_LENGTH = 131_072  # As in the csv module, which reads the first rows.
MAX_EMPTY_LINES = 2_000_000  # Excel can save a million of them below a table.
MAX_SHEET_ROWS = 1_048_576  # As in Excel.
MAX_SHEET_CELLS = 100_000_000
MAX_WORKBOOK_BYTES = 2_000_000_000
MAX_COLUMNS = 5_000_000
MAX_CATEGORIES = 100_000
MAX_CLASSES = 1_000
MAX_TARGET = 1e150  # So that sums of its squares are finite.
MAX_TOTAL_WEIGHT = 1e50  # A chi-square statistic multiplies five counts.
MAX_POLYNOMIAL_TERMS = 1_000
MAX_GROUPS = 200
MAX_MODEL_BYTES = 1_000_000_000
MAX_BOOSTER_BYTES = 250_000_000
MAX_ENSEMBLE_NODES = 20_000_000
MAX_ENSEMBLE_ROUTES = 100_000_000  # Stored branches: one per category in each categorical split.
MAX_PIXELS = 80_000_000
MAX_PIXELS_ACROSS = 32_000  # Cairo draws no larger picture.
MAX_POINTS = 10_000  # The points of one rule on a scorecard, up or down.

# The limits on written rules.
MAX_TEXT_LENGTH = 2_000_000
MAX_NESTING = 50
MAX_ALTERNATIVES = 1_000  # The rules that the ORs of one rule become.
MAX_WRITTEN_RULES = 10_000
MAX_WRITTEN_CONDITIONS = 200_000
MAX_WRITTEN_POINTS = 100_000  # The sum of a scorecard's points, without their signs.
MAX_COUNTED_ROWS = 10_000_000
