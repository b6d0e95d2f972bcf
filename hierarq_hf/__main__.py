from .commands.arguments import parse_command
from .commands.dispatch import run_subcommand

raise SystemExit(run_subcommand(parse_command()))
