"""Operating-system services: the code sandbox, local and Dask workers, and atomic writes."""
