"""One module for each command. Each imports its work when called, so that start-up is quick."""
