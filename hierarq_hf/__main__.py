import gc

from .commands.arguments import parse_command
from .commands.dispatch import run_subcommand

gc.freeze()  # What the imports made lives until the end, so the collector need not go through it.
raise SystemExit(run_subcommand(parse_command()))
