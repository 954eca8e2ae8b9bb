"""Reading tables from text files, workbooks, and Parquet, SPSS, Stata and SAS files.

Every file goes through one pipeline, of which `table`, `for_fit` and `for_model` are the entrances:

1. A `Source` (`delimited`, `workbook` or `typed`) gives its `cells` as Arrow columns, in blocks.
2. A `Grid` finds the header by `layout`, and leaves out titles, units and `totals`.
3. Each column gets its kind: from a fitted model, from the `options` or a `dictionary`, or else
   by `inferring` it from the cells.
4. The `ColumnReader` parses each distinct text of the column as that kind.
"""
