"""Convert and run a random checkpoint with the shapes and oddities of InstructBLIP-Vicuna-7B.

It shows that the steps work and what they cost. The answer is noise. It needs 64 GB of free disk.
"""

import argparse
import json
import string
from pathlib import Path

import torch
import transformers as tf
from huggingface_hub import split_torch_state_dict_into_shards
from safetensors.torch import save_file

from ..measure import machine, run_python

# As Transformers' converter for InstructBLIP wrote it in 2023. What it leaves out has the class's
# default, which is the real size; the image token came later. The ids are those of early LLaMA
# configs, and disagree with the tokenizer.
CONFIG = {
    "architectures": ["InstructBlipForConditionalGeneration"],
    "model_type": "instructblip",
    "torch_dtype": "float32",
    "use_decoder_only_language_model": True,
    "tie_word_embeddings": False,
    "vision_config": {"model_type": "instructblip_vision_model"},
    "qformer_config": {"model_type": "instructblip_qformer", "vocab_size": 30523},
    "text_config": {
        "model_type": "llama",
        "torch_dtype": "float16",
        "max_sequence_length": 2048,
        "vocab_size": 32001,
        "bos_token_id": 0,
        "eos_token_id": 1,
        "pad_token_id": -1,
    },
}
ANSWER = """
import sys, time, torch
from hierarq_hf.qformer.layers import Gate
from transformers import AutoModel, AutoProcessor
began = time.perf_counter()
model = AutoModel.from_pretrained(sys.argv[1], dtype=torch.bfloat16, device_map=sys.argv[3])
processor = AutoProcessor.from_pretrained(sys.argv[1])
inputs = processor(videos=sys.argv[2], text="What is the man doing?")
assert inputs["input_ids"][0, 0] == 2
with torch.no_grad():  # Open, so that both streams run.
    for module in model.modules():
        if isinstance(module, Gate):
            module.weight.normal_(std=1e-3)
loaded = time.perf_counter()
state = model.step(inputs, model.start(inputs))
frames = int(state.scene.memory.visual.weight[0, 0].sum())
assert frames > model.config.scene_visual_slots, "The clip must overflow the banks."
read = time.perf_counter()
details = {"return_dict_in_generate": True, "output_logits": True}
output = model.generate(state=state, max_new_tokens=5, **details)
assert all(x.isfinite().all() for x in output.logits)
print(f"{model.num_parameters() / 1e9:.2f} billion parameters; loading {loaded - began:.0f} s,",
      f"{frames} frames {read - loaded:.0f} s,",
      f"{len(output.logits)} tokens {time.perf_counter() - read:.0f} s")
if torch.cuda.is_initialized():
    print(f"GPU peak {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB")
"""


def write_weights(folder: Path) -> None:
    with torch.device("meta"):
        model = tf.InstructBlipForConditionalGeneration(tf.InstructBlipConfig.from_dict(CONFIG))
    empty = model.state_dict()
    split = split_torch_state_dict_into_shards(empty, max_shard_size="10GB")
    generator = torch.Generator().manual_seed(0)
    for file, names in split.filename_to_tensors.items():
        shard = {
            x: torch.empty(empty[x].shape).normal_(0, 0.02, generator=generator) for x in names
        }
        for name in names:
            if "norm" in name.lower() and name.endswith("weight"):
                shard[name] += 1
        save_file(shard, folder / file, {"format": "pt"})
        del shard
    index = {"metadata": split.metadata, "weight_map": split.tensor_to_filename}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))


def write_source(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_weights(folder)
    pieces = ["<unk>", "<s>", "</s>", "▁", *string.ascii_letters, "?"]
    pieces += [f"▁{number}" for number in range(len(pieces), 32000)]
    vocab = {piece: number for number, piece in enumerate(pieces)}
    tokenizer = tf.LlamaTokenizer(vocab=vocab, merges=[], add_bos_token=True)
    tokenizer.add_special_tokens({"pad_token": "[PAD]", "bos_token": "</s>", "unk_token": "</s>"})
    tokenizer.save_pretrained(folder)
    words = tf.AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
    words.add_special_tokens({"bos_token": "[DEC]"})
    words.save_pretrained(folder / "qformer_tokenizer")
    tf.BlipImageProcessorPil(size={"height": 224, "width": 224}).save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps(CONFIG))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", help="a clip of 11 seconds or more")
    parser.add_argument("folder", type=Path, help="where both checkpoints are written and left")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    print(machine(), flush=True)
    source, converted = args.folder / "source", args.folder / "hierarq-7b"
    if not (source / "config.json").exists():
        write_source(source)
    steps = {
        "Converting": ["-m", "hierarq_hf", "convert", source, converted, "--overwrite"],
        "Answering": ["-c", ANSWER, converted, args.video, args.device],
    }
    for name, command in steps.items():
        run = run_python(*command)
        print(f"{name}: {run.seconds:.0f} s, peak {run.peak_gib:.1f} GiB. {run.output}", flush=True)
    for folder in source, converted:
        print(f"{folder}: {sum(x.stat().st_size for x in folder.rglob('*')) / 1e9:.1f} GB")


if __name__ == "__main__":
    main()
