"""What to impute and how. The configuration file and `impute` both parse into these types."""
