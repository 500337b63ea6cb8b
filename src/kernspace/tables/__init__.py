"""Reading and writing tables.

A file goes through these steps:

1. `paths` lists the files, and `formats.opening` gives each a reader. A reader shows the first
   values of its columns, and then gives its rows as `chunks`. `delimited` is the reader of text.
2. `columns` judges from those first values what each column is, and chooses the features.
3. `pieces` brings each file's chunks under the first file's columns. `table` joins them.
4. `gather` and `held` keep the rows for a fit, and `output` and `live_files` write the results.
"""
