"""How work on cells is done: sparse rows, compiled loops, threads and Dask."""
