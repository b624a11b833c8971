"""A thin Prefect task for each stage."""
