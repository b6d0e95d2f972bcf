"""The package's top level is exactly what checkpoints carry as Hub code."""

import ast
import re
from pathlib import Path

import hierarq_hf

PACKAGE = Path(hierarq_hf.__file__).parent
SHARED = "evidence hub_upload memory processing_shared source_card source_files state"
SHARED += " trainer_support typed_now typed_options typed_text video"
VIDEO = "clock damage decoding errors folders messages opening packets pixels sampling"
VIDEO += " inputs skipping stills"
PAPER = "sources source_loading source_weights"
PAPER += " configuration_hierarq modeling_hierarq processing_hierarq"
QFORMER = "inputs keys language layers modulator network parts probes prompts relevance"
QFORMER += " labels options scoring state streams"
CHAT_MODEL = "source_chat configuration_hierarq_chat modeling_hierarq_chat processing_hierarq_chat"
CHAT = "answers chapters encodings follow_ups frames generation glance look loss pictures"
CHAT += " plans prefix presence prompts questions"
CHAT += " choices phrases state summaries timeline times wordings"
CHAT += " ears heard parts reading said"
SPEECH = "lines matching sound subtitles tracks voice whisper"


def files(names, prefix=""):
    return {f"{prefix}{name}.py" for name in names.split()}


def code_in(folder):
    return {file.name for file in folder.glob("*.py")}


def test_the_exact_files_that_each_family_exports(checkpoints, chat_checkpoint):
    shared = files(SHARED) | files(VIDEO, "video_")
    paper = shared | files(PAPER) | files(QFORMER, "qformer_")
    chat = shared | files(CHAT_MODEL) | files(CHAT, "chat_")
    chat |= files("speech telemetry") | files(SPEECH, "speech_")
    assert code_in(checkpoints["base"]) == paper
    assert code_in(chat_checkpoint) == chat
    assert code_in(PACKAGE) == paper | chat | {"__init__.py", "__main__.py"}


def imports(file):
    """Yield each imported module, with a name that is taken from it or None."""
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from ((node.module or "", alias.name) for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)


def test_the_package_never_imports_its_launcher():
    assert not [x for x in PACKAGE.rglob("*.py") if "hierarq_cli" in dict(imports(x))]


def test_the_examples_use_only_documented_names():
    documented = set(re.findall(r"\w+", (PACKAGE.parent / "docs/api.md").read_text("utf-8")))
    for example in (PACKAGE.parent / "examples").glob("*.py"):
        ours = [pair for pair in imports(example) if pair[0].startswith("hierarq")]
        used = {name for _, name in ours} | set(
            re.findall(r"\btraining\.(?!md)(\w+)", example.read_text())
        )
        assert {module for module, _ in ours} <= {"hierarq_hf", "hierarq_hf.app"}, example.name
        assert used <= documented, example.name
