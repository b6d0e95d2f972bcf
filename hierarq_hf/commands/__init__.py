"""A module for each command of `hierarq`, whose `run` takes what `arguments.py` parsed.

Results go to standard output, and all else to standard error.
"""
