"""The imputation methods, their contract, and the fallback that they share."""
