"""The reader of CSV and other delimited text.

`source` turns bytes into runs of whole lines, and `records` splits lines into cells. From the first
lines, `layout` settles the `dialect` and the `header`. Then `runs` turns each run into a chunk:
plain lines in `bulk`, and the others one by one, to tell data from `non_data` and `summaries`.
"""
