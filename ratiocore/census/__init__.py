"""The records as arrays, with their ids, edits and last period."""
