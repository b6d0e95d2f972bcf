"""A module for each command of `hierarq`, whose `run` takes the arguments from `hierarq_cli`."""
