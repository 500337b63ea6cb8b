"""Walking an input in blocks: arrays, mapped files, Dask collections and device arrays."""
