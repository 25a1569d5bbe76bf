"""Each command's flags and its function. Slow libraries are imported only once one runs."""
