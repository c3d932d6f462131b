"""Workers: this machine's processes, or a Dask cluster's."""
