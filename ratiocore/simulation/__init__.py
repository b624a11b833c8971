"""Monte Carlo studies: what to hide, and how to score what is imputed."""
