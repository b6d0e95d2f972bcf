"""No dependency reports on its use. Each test runs in a fresh interpreter, with an empty home."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

from hierarq_hf.telemetry import SWITCHES

from .sounds import babble, write_sound

# The Hub's client is given a transport that sends nothing, and notes what it was asked to send.
NOTING_REQUESTS = """
import httpx2, huggingface_hub
asked = []
def note(request):
    asked.append(str(request.url))
    return httpx2.Response(404)
huggingface_hub.set_client_factory(lambda: httpx2.Client(transport=httpx2.MockTransport(note)))
"""
USE_THE_LIBRARIES = """
from pathlib import Path
from huggingface_hub.utils import _telemetry, send_telemetry
Path("rows.csv").write_text("a\\n1\\n")
datasets.load_dataset("csv", data_files="rows.csv")
send_telemetry("trl")
_telemetry._TELEMETRY_QUEUE.join()
print(*asked)
"""


def run(code, home, **variables):
    ours = {*SWITCHES, "HF_HUB_OFFLINE", "HF_HOME", "XDG_CACHE_HOME", "DO_NOT_TRACK"}
    env = {name: value for name, value in os.environ.items() if name not in ours}
    env |= {"HOME": str(home), "PYTHONPATH": str(Path(__file__).parents[1]), **variables}
    command = [sys.executable, "-c", textwrap.dedent(code)]
    result = subprocess.run(command, env=env, cwd=home, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout.strip()


def test_listening_turns_onnxruntimes_telemetry_off_before_it_loads(tmp_path):
    sound = write_sound(tmp_path / "a.m4a", babble(1))
    code = f"""
        import contextlib, os, sys
        def refuse_if_on(event, arguments):
            if event == "import" and arguments[0] == "onnxruntime":
                assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
        sys.addaudithook(refuse_if_on)

        import hierarq_hf
        assert not {{"openai", "mcp", "rapidocr"}} & sys.modules.keys()  # They wait to be needed.
        del os.environ["ORT_DISABLE_TELEMETRY"]  # As for a checkpoint's code, without the package.
        with contextlib.suppress(hierarq_hf.SpeechError):
            list(hierarq_hf.read_speech({str(sound)!r}, whisper="."))
        print("onnxruntime" in sys.modules)
    """
    assert run(code, tmp_path) == "True"
    assert not list(tmp_path.rglob("*onnxruntime*"))


def test_libraries_that_were_imported_first_send_nothing(tmp_path):
    assert run(f"{NOTING_REQUESTS}import datasets, hierarq_hf{USE_THE_LIBRARIES}", tmp_path) == ""


def test_a_user_can_turn_it_on(tmp_path):
    wishes = {"HF_HUB_DISABLE_TELEMETRY": "0", "HF_UPDATE_DOWNLOAD_COUNTS": "1"}
    sent = run(
        f"{NOTING_REQUESTS}import hierarq_hf, datasets{USE_THE_LIBRARIES}", tmp_path, **wishes
    )
    assert "/api/telemetry/trl" in sent and "/csv/csv.py" in sent
