"""A suite lists in TABLES its functions, which take the data folder and return a Table."""
