"""Writing the code that a checkpoint carries, so that it loads where this package is not installed.

Transformers runs a checkpoint's code only if its files are siblings. So `chat/read/vlm.py` is
written as `chat_read_vlm.py`, and its imports are rewritten to match.
"""

import os
import re
from collections.abc import Iterable
from importlib.util import resolve_name
from pathlib import Path

# As a checkpoint's own code this file is flat already, and Transformers can copy it.
IS_INSTALLED = __name__.endswith(".hub.code_export")
PACKAGE = Path(__file__).parents[1]
RELATIVE_IMPORT = re.compile(r"^( *from )(\.[\w.]*)( import )", re.MULTILINE)


def export_code(modules: Iterable[str], folder: str | os.PathLike) -> None:
    """Write modules of the package, and all those that they import, into `folder`."""
    waiting, written = set(modules), set()
    while waiting:
        module = waiting.pop()
        code, imported = _flattened(module)
        Path(folder, f"{_flat_name(module)}.py").write_bytes(code.encode())
        written.add(module)
        waiting |= imported - written


def _flat_name(module: str) -> str:
    return module.replace(".", "_")


def _flattened(module: str) -> tuple[str, set[str]]:
    """Return the code of a module such as "chat.read.vlm", and the others that it imports."""
    its_folder, _, _ = f"package.{module}".rpartition(".")
    imported = set()

    def as_sibling(statement: re.Match[str]) -> str:
        before, relative, after = statement.groups()
        name = resolve_name(relative, its_folder).removeprefix("package.")
        imported.add(name)
        return f"{before}.{_flat_name(name)}{after}"

    code = (PACKAGE / f"{module.replace('.', '/')}.py").read_text("utf-8")
    return RELATIVE_IMPORT.sub(as_sibling, code), imported
