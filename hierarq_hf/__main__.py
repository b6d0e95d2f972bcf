import gc

from .commands import run_subcommand
from .commands.arguments import parse_command

gc.freeze()  # What the imports made lives until the end, so the collector need not go through it.
raise SystemExit(run_subcommand(parse_command()))
