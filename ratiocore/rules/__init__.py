"""What completed records must satisfy: bounds, balances, gates; and the last resort."""
