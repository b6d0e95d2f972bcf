"""Pushing and pulling with the real client, in fresh interpreters, as it reads its address once."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from huggingface_hub import ModelCard

from .server import serve

PRELUDE = """
import sys, torch, transformers as tf
def logits(model, processor):
    inputs = processor(videos=CLIP, text="what is the dog doing?", return_tensors="pt")
    assert len(processor.batch_decode(model.generate(**inputs, max_new_tokens=3))) == 1
    return model(**inputs).logits.detach()
def check(name, expected, auto=tf.AutoModel, **options):
    model = auto.from_pretrained(name, **options)
    processor = tf.AutoProcessor.from_pretrained(name, **options)
    assert torch.equal(logits(model, processor), torch.load(expected)), name
    return model, processor
"""
NOT_INSTALLED = "sys.modules['hierarq_hf'] = None  # Importing it now fails.\n"


@pytest.fixture(scope="module")
def hub():
    with serve() as server:
        yield server


@pytest.fixture(scope="module")
def run(hub, clip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")

    def run(code, home, offline=False):
        env = {"HF_ENDPOINT": hub.url, "HF_HOME": str(folder / home), "HF_TOKEN": "hf_test"}
        env |= {"HF_HUB_OFFLINE": str(int(offline)), "HF_HUB_DISABLE_XET": "1"}
        env["PYTHONPATH"] = str(Path(__file__).parents[2])
        script = f"CLIP = {str(clip)!r}{PRELUDE}{textwrap.dedent(code)}"
        base = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        options = {"env": base | env, "cwd": folder, "stdin": subprocess.DEVNULL}
        result = subprocess.run(
            [sys.executable, "-c", script], capture_output=True, text=True, **options
        )
        assert result.returncode == 0, result.stderr[-3000:]

    return run


@pytest.fixture(scope="module")
def pushed(run, root, checkpoints):
    run(
        f"""
        import peft
        from hierarq_cli import main
        from huggingface_hub import HfApi

        # The source comes from the Hub too, under the real one's name.
        api = HfApi()
        source = "Salesforce/instructblip-vicuna-7b"
        for repo, folder in (source, "vicuna"), ("google-bert/bert-base-uncased", "bert"):
            api.create_repo(repo)
            api.upload_folder(repo_id=repo, folder_path={str(root)!r} + "/" + folder)
        assert main(["convert", "Salesforce/instructblip-vicuna-7b", "hierarq-7b"]) == 0
        model = tf.AutoModel.from_pretrained("hierarq-7b")
        processor = tf.AutoProcessor.from_pretrained("hierarq-7b")
        torch.save(logits(model, processor), "converted.pt")
        processor.push_to_hub("hierarq-7b")
        model.push_to_hub("hierarq-7b")
        processor.push_to_hub("hierarq-7b", revision="trained")

        model = tf.AutoModel.from_pretrained({str(checkpoints["vicuna"])!r})
        torch.save(logits(model, processor), "trained.pt")
        model.push_to_hub("hierarq-7b", revision="trained")

        for base, name in ("user/hierarq-7b", "adapter"), (source, "on-source"):
            model = type(model).from_pretrained(base)
            trained = ["scene_modulator", "scene_qformer", "language_projection"]
            lora = peft.LoraConfig(r=2, target_modules=["q_proj"], modules_to_save=trained)
            tuned = peft.get_peft_model(model, lora)
            for tensor in tuned.parameters():
                tensor.data = tensor.data + tensor.requires_grad * 0.1 * torch.randn_like(tensor)
            torch.save(logits(tuned, processor), name + ".pt")
            tuned.push_to_hub("user/" + name)
        processor.push_to_hub("user/adapter")

        import csv
        from examples import finetune
        from hierarq_hf.training import parse_arguments
        with open("a.csv", "w") as file:
            csv.writer(file).writerows([("video", "label"), (CLIP, "a"), (CLIP, "b")])
        options = "--model hierarq-7b --train a.csv --eval a.csv --max-steps 2 --output tuned"
        finetune.main(parse_arguments([*options.split(), "--push-to-hub"]))
        parts = [x.from_pretrained("tuned") for x in (tf.AutoModel, tf.AutoProcessor)]
        torch.save(logits(*parts), "tuned.pt")
        """,
        home="author",
    )


def test_a_pushed_checkpoint_has_code_a_card_and_only_safetensors(pushed, hub):
    files = hub.repos["user/hierarq-7b"]["main"]
    card = ModelCard(files["README.md"].decode())
    assert {"modeling_hierarq.py", "processing_hierarq.py", "generation_config.json"} <= set(files)
    assert not [x for x in files if x.endswith((".bin", ".pt", ".pkl")) or x == "runtime.py"]
    assert files["model.safetensors"] in hub.large.values()
    assert card.data.base_model == "Salesforce/instructblip-vicuna-7b"
    assert "non-commercial" in card.text
    files = hub.repos["user/tuned"]["main"]
    assert "adapter/adapter_model.safetensors" in files and b"Best, and kept" in files["README.md"]


def test_a_run_is_pushed_to_a_public_repository_only_when_asked(pushed, run, hub):
    earlier = {"model-00001-of-00002.safetensors": b"stale", "model_of_may.safetensors": b"mine"}
    hub.repos["user/open"] = {"main": earlier}
    code = """
        from pathlib import Path
        from examples import finetune
        from hierarq_hf.training import parse_arguments
        options = "--model hierarq-7b --train a.csv --eval a.csv --max-steps 2 --push-to-hub open"
        finetune.train = None  # It must not come to that.
        try:
            finetune.main(parse_arguments([*options.split(), "--output", "refused"]))
        except ValueError as error:
            assert "user/open is public" in str(error)
        else:
            raise AssertionError("It was pushed.")
        Path("tuned/patients.csv").write_text("private")
        finetune.main(parse_arguments([*options.split(), "--output", "tuned", "--public"]))
    """
    run(code, home="author")
    assert hub.private == {"user/tuned"}
    expected = {*hub.repos["user/tuned"]["main"], "model_of_may.safetensors"}
    assert set(hub.repos["user/open"]["main"]) == expected


def test_models_revisions_and_adapters_come_back_equal_online_and_offline(pushed, run):
    code = """
        import peft
        from hierarq_hf import HierarQModel, HierarQProcessor
        check("hierarq-7b", "converted.pt")
        check("user/hierarq-7b", "trained.pt", revision="trained")
        model, processor = check("user/hierarq-7b", "converted.pt")
        check("user/adapter", "adapter.pt")
        tuned = peft.PeftModel.from_pretrained(model, "user/adapter")
        assert torch.equal(logits(tuned, processor), torch.load("adapter.pt"))
        parts = [x.from_pretrained("user/on-source") for x in (HierarQModel, HierarQProcessor)]
        assert torch.equal(logits(*parts), torch.load("on-source.pt"))
        assert not torch.equal(torch.load("adapter.pt"), torch.load("converted.pt"))
    """
    run(code, home="reader")
    run(code, home="reader", offline=True)


def test_a_checkpoint_answers_and_travels_on_without_this_package(pushed, run):
    code = """
        remote = {"trust_remote_code": True}
        check("hierarq-7b", "converted.pt", **remote)
        check("user/hierarq-7b", "converted.pt", tf.AutoModelForImageTextToText, **remote)
        for part in check("user/hierarq-7b", "trained.pt", revision="trained", **remote):
            part.save_pretrained("copy")
        check("copy", "trained.pt", **remote)
        check("user/tuned", "tuned.pt", **remote)
    """
    run(NOT_INSTALLED + textwrap.dedent(code), home="stranger")


def test_a_chat_model_goes_to_the_hub_and_answers_without_this_package(run, hub, chat_checkpoint):
    push = f"""
        import hierarq_hf
        folder = {str(chat_checkpoint)!r}
        parts = [x.from_pretrained(folder) for x in (tf.AutoModel, tf.AutoProcessor)]
        torch.save(logits(*parts), "chat.pt")
        for part in parts:
            part.push_to_hub("chat")
        check("user/chat", "chat.pt")
    """
    run(push, home="author")
    assert b"not the paper's model" in hub.repos["user/chat"]["main"]["README.md"]
    pull = """
        for part in check("user/chat", "chat.pt", trust_remote_code=True):
            part.save_pretrained("chat-copy")
        check("chat-copy", "chat.pt", tf.AutoModelForImageTextToText, trust_remote_code=True)
        kinds = tf.AutoModel, tf.AutoProcessor
        model, processor = (x.from_pretrained("chat-copy", trust_remote_code=True) for x in kinds)
        frames = torch.zeros(2, 16, 16, 3, dtype=torch.uint8).numpy()
        ids = model.generate(**processor(videos=frames, text="What is said?", speech=[]))
        assert "I hear no speech" in processor.decode(ids[0])
    """
    run(NOT_INSTALLED + textwrap.dedent(pull), home="stranger")
