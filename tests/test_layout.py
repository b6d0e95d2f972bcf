"""Imports run one way, and a checkpoint carries the models' code and none of the tools'."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import hierarq_hf

PACKAGE = Path(hierarq_hf.__file__).parent
# Each may import only from itself and from the lines above its own.
MODELS = """
telemetry memory
video
text
questions hub screen
shared
configuration_hierarq configuration_hierarq_chat
sources chat.record
qformer chat.read
chat.recall
chat.computed
chat
processing_hierarq processing_hierarq_chat
modeling_hierarq modeling_hierarq_chat
"""
TOOLS = """
families training_settings
remote
storage
tables
runtime
asking
archive live data
training
"""
FACES = """
agent app
commands
__init__ __main__
"""
LEVELS = {
    part: level
    for level, line in enumerate((MODELS + TOOLS + FACES).splitlines())
    for part in line.split()
}


def module_of(file):
    return ".".join(file.relative_to(PACKAGE).with_suffix("").parts)


def part_of(module):
    return max((x for x in LEVELS if f"{module}.".startswith(f"{x}.")), key=len)


def imports(file):
    """Yield each imported module, with a name that is taken from it or None."""
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (("." * node.level + (node.module or ""), x.name) for x in node.names)
        elif isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)


def our_imports(file):
    folder, _, _ = f"hierarq_hf.{module_of(file)}".rpartition(".")
    for module, name in imports(file):
        assert not module.startswith("hierarq"), f"{file} must import {module} relatively."
        if module.startswith(".") and name != "__version__":
            yield f"{resolve_name(module, folder)}.{name}".removeprefix("hierarq_hf.")


def test_imports_run_one_way():
    upwards = []
    for file in PACKAGE.rglob("*.py"):
        own = part_of(module_of(file))
        others = set(map(part_of, our_imports(file))) - {own}
        upwards += [(module_of(file), x) for x in others if LEVELS[x] >= LEVELS[own]]
    assert not upwards


def test_a_checkpoint_carries_its_familys_code_and_no_tool(checkpoints, chat_checkpoint):
    modules = {f"{module_of(x).replace('.', '_')}.py": module_of(x) for x in PACKAGE.rglob("*.py")}
    assert len(modules) == len(list(PACKAGE.rglob("*.py"))), "Two flat names are the same."
    paper, chat = (
        {part_of(modules[file.name]) for file in folder.glob("*.py")}
        for folder in (checkpoints["base"], chat_checkpoint)
    )
    assert paper | chat == set(MODELS.split())
    assert not [x for x in paper if "chat" in x] and "qformer" not in chat


def test_only_the_families_folder_tells_the_families_apart():
    names = re.compile(r"HierarQ(Chat)?(Config|Model|Processor)|(Chat|Paper)Family|is_paper_model")
    folders = {*TOOLS.split(), "agent", "app", "commands"} - {"families"}
    files = [file for folder in folders for file in (PACKAGE / folder).glob("*.py")]
    knowing = [module_of(file) for file in files if names.search(file.read_text("utf-8"))]
    made_of_chat_parts = ["archive.glancer", "remote.model", "remote.processor", "remote.reader"]
    assert sorted(knowing) == made_of_chat_parts


def test_the_examples_use_only_documented_names():
    documented = set(re.findall(r"\w+", (PACKAGE.parent / "docs/api.md").read_text("utf-8")))
    for example in (PACKAGE.parent / "examples").glob("*.py"):
        ours = [pair for pair in imports(example) if pair[0].startswith("hierarq")]
        used = {name for _, name in ours} | set(
            re.findall(r"\btraining\.(?!md)(\w+)", example.read_text())
        )
        assert {module for module, _ in ours} <= {"hierarq_hf", "hierarq_hf.app"}, example.name
        assert used <= documented, example.name
