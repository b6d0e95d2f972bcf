import pytest

from hierarq_hf import HierarQChatModel, ServerModel
from hierarq_hf.runtime import loading

from .. import scripted
from ..sounds import script_matcher


@pytest.fixture
def senses(vlms, monkeypatch):
    """Scripts the senses in front of a server, whose default SigLIP is then the tiny one."""
    monkeypatch.setattr(loading, "GLANCER", str(vlms / "siglip"))
    monkeypatch.setattr(HierarQChatModel, "__init__", lambda *_: pytest.fail("It loaded a VLM."))
    scripted.install(monkeypatch, ServerModel)
    script_matcher(monkeypatch)
