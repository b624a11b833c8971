"""The whole job on a DataFrame, with no files and no Prefect."""
