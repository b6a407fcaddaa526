"""Running jobs: on one device, and on a Dask cluster of them."""
