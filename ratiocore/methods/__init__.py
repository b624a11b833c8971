"""The imputation methods."""
