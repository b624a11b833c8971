"""`python -m ratioflow`."""

from ratioflow.main import program

if __name__ == "__main__":
    program()
