from .commands import run_subcommand
from .commands.arguments import parse_command

raise SystemExit(run_subcommand(parse_command()))
