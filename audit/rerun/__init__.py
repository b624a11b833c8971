"""What a rerun redoes, and what it takes from its parent."""
