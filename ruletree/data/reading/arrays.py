"""Goes once export/spreadsheet.py imports joined_bytes."""

from ruletree.columns.texts import joined_bytes

joined = joined_bytes
