"""Great Expectations suites, and their results as findings."""
