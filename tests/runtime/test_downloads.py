"""When a command need not ask the Hub."""

import pytest
from huggingface_hub import constants

from hierarq_hf.runtime import downloads


def test_the_hub_is_spared_only_after_a_whole_load_from_the_same_files(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HOME", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    repo = tmp_path / "models--Salesforce--blip-vqa-base"

    def download(commit, *files):
        for name in "refs/main", *(f"snapshots/{commit}/{x}" for x in ("config.json", *files)):
            (repo / name).parent.mkdir(parents=True, exist_ok=True)
            (repo / name).write_text(commit)

    def is_offline(name="hierarq-base", part="model"):
        with downloads.from_disk_if_whole(name, part):
            return constants.HF_HUB_OFFLINE

    download("a", "weights")
    with pytest.raises(KeyboardInterrupt), downloads.from_disk_if_whole("hierarq-base", "model"):
        raise KeyboardInterrupt
    assert [is_offline(), is_offline(), constants.HF_HUB_OFFLINE] == [False, True, False]
    assert not is_offline(part="processor")
    assert not any(is_offline("Salesforce/blip-vqa-base") for _ in range(2))
    (repo / "snapshots/a/weights").unlink()
    assert not is_offline()
    download("b")  # Another program has begun to fetch a newer version.
    assert [is_offline(), is_offline()] == [False, True]
