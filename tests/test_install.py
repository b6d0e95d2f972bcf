"""What is declared, what is locked and what a card says to install agree with the code."""

import ast
import re
import runpy
import shlex
import sys
from importlib.metadata import packages_distributions
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hierarq_hf import HierarQChatConfig, HierarQConfig
from hierarq_hf.hub.model_cards import make_card

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def declared():
    arguments = {}
    setuptools = SimpleNamespace(setup=arguments.update, find_packages=lambda include: [])
    with patch.dict(sys.modules, setuptools=setuptools):
        runpy.run_path(ROOT / "setup.py")
    required = arguments["install_requires"]
    return SimpleNamespace(required=required, all=required + arguments["extras_require"]["all"])


def names_of(requirements):
    return {canonicalize_name(Requirement(line).name) for line in requirements}


def libraries_imported_by(files):
    modules = set()
    for file in files:
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    modules -= {*sys.stdlib_module_names, "hierarq_hf"}
    owners = packages_distributions()
    return {canonicalize_name(owners[module][0]) for module in modules}


def test_each_library_that_is_imported_is_declared(declared):
    source = [*(ROOT / "hierarq_hf").rglob("*.py"), *(ROOT / "examples").glob("*.py")]
    assert libraries_imported_by(source) <= names_of(declared.all)


def test_fine_tuning_needs_no_extra(declared):
    trainer = [*(ROOT / "hierarq_hf/training").glob("*.py"), *(ROOT / "examples").glob("*.py")]
    assert libraries_imported_by(trainer) | {"datasets"} <= names_of(declared.required)


def test_the_lock_pins_each_library_within_a_cap_at_its_next_major_version(declared):
    text = (ROOT / "requirements-lock.txt").read_text()
    assert "://" not in text
    pins = [Requirement(line) for line in text.splitlines() if not line.startswith("#")]
    assert all(str(pin.specifier).startswith("==") for pin in pins)
    for needed in map(Requirement, declared.all):
        name = canonicalize_name(needed.name)
        versions = [str(pin.specifier).removeprefix("==") for pin in pins if pin.name == name]
        assert versions and all(version in needed.specifier for version in versions), name
        next_major = max(int(version.partition(".")[0]) for version in versions) + 1
        assert str(next_major) not in needed.specifier, name


def test_a_cards_install_line_has_what_its_code_imports_in_the_versions_of_setup_py(
    declared, checkpoints, chat_checkpoint
):
    for config, folder in (
        (HierarQConfig, checkpoints["base"]),
        (HierarQChatConfig, chat_checkpoint),
    ):
        (line,) = re.findall("pip install (.+)", make_card(config()).text)
        assert set(shlex.split(line)) <= set(declared.required)
        assert libraries_imported_by(folder.glob("*.py")) <= names_of(shlex.split(line))
