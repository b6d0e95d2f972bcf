"""What a push would commit, with the Hub's client mocked. tests/test_hub.py uses the real one."""

import ntpath
import os
from types import SimpleNamespace

import pytest
from huggingface_hub import HfApi, ModelCard

from hierarq_hf import HierarQProcessor
from hierarq_hf.hub.model_cards import BLANK_FORM
from hierarq_hf.hub.pushing import HubMixin


@pytest.fixture(scope="module")
def processor(checkpoints):
    return HierarQProcessor.from_pretrained(checkpoints["blip"])


@pytest.fixture
def committed(monkeypatch):
    """The paths that are committed, where paths in a repository are joined as on Windows."""
    paths, join = [], os.path.join

    def create_commit(_api, repo_id, operations, **_):
        paths.extend(operation.path_in_repo for operation in operations)

    def join_as_windows(first, *rest):
        is_in_repository = str(first).endswith("_tokenizer") and not os.path.isabs(first)
        return (ntpath.join if is_in_repository else join)(first, *rest)

    monkeypatch.setattr(HfApi, "create_commit", create_commit)
    monkeypatch.setattr(HfApi, "create_repo", lambda *_, **__: SimpleNamespace(repo_id="me/it"))
    monkeypatch.setattr(ModelCard, "load", lambda *_, **__: ModelCard("A card"))
    monkeypatch.setattr(os.path, "join", join_as_windows)
    return paths


def test_tokenizers_land_in_folders_from_windows_too(processor, committed):
    processor.push_to_hub("it")
    assert {"qformer_tokenizer/tokenizer.json", "prompt_tokenizer/tokenizer.json"} <= set(committed)
    assert not [path for path in committed if "\\" in path]


def test_saving_with_a_push_uploads_what_it_wrote_and_nothing_else(processor, committed, tmp_path):
    processor.save_pretrained(tmp_path)
    (tmp_path / "qformer_tokenizer/notes.txt").write_text("private")
    for path in tmp_path.rglob("*"):
        os.utime(path, (0, 0))
    processor.save_pretrained(str(tmp_path), push_to_hub=True)
    assert "qformer_tokenizer/tokenizer.json" in committed
    assert "qformer_tokenizer/notes.txt" not in committed


def test_a_chat_model_that_is_saved_with_a_push_takes_its_subfolders(chat, committed, tmp_path):
    (tmp_path / "README.md").write_text("My notes")
    chat[0].save_pretrained(tmp_path, push_to_hub=True, private=True)
    folders = {path.partition("/")[0] for path in committed}
    assert {"vlm_processor", "glance_tokenizer", "model.safetensors"} <= folders
    assert (tmp_path / "README.md").read_text() == "My notes"


def test_folders_of_any_depth_are_uploaded(committed):
    class Deep(HubMixin):
        def save_pretrained(self, folder, **_):
            (folder / "a/b").mkdir(parents=True)
            (folder / "a/b/c.json").write_text("{}")

    Deep().push_to_hub("it")
    assert committed == ["a/b/c.json"]


def test_a_card_gains_tags_and_only_a_blank_one_is_replaced(chat, committed, monkeypatch):
    def card_pushed_over(text):
        operations = []
        monkeypatch.setattr(ModelCard, "load", lambda *_, **__: ModelCard(text))
        monkeypatch.setattr(HfApi, "create_commit", lambda *x, **_: operations.extend(x[2]))
        chat[0].push_to_hub("it", tags="new")
        [content] = [x.path_or_fileobj for x in operations if x.path_in_repo == "README.md"]
        return ModelCard(content.decode())

    kept = card_pushed_over("---\ntags: [old]\n---\nMy own words")
    assert (kept.data.tags, kept.text.strip()) == (["old", "new"], "My own words")
    replaced = card_pushed_over(f"---\ntags: [old]\n---\n{BLANK_FORM}")
    assert {"old", "new"} < set(replaced.data.tags) and "not the paper's model" in replaced.text
