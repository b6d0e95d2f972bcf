"""Small random models, in the formats of the real sources. Nothing is downloaded."""

import string

import numpy as np
import torch
import transformers as tf

from hierarq_hf import HierarQModel, HierarQProcessor
from hierarq_hf.qformer.layers import Gate

KINDS = ("blip", "vicuna", "t5")
SIDE = 16
WORDS = ["what", "who", "why", "is", "the", "a", "dog", "cat", "man", "doing", "ball", "red"]
LAYERS = {"num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
VISION = {**LAYERS, "hidden_size": 12, "image_size": SIDE, "patch_size": 8}
SLOTS = {
    "entity_visual_slots": 2,
    "entity_query_slots": 3,
    "scene_visual_slots": 3,
    "scene_query_slots": 2,
    "scene_visual_rule": "merge",
}
BASE = {"scene_visual_rule": "relevance", "scene_query_slots": 0}  # The banks of hierarq-base.


def bert_tokenizer(extra=()):
    letters = [*string.ascii_lowercase, *string.digits]
    names = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *extra, *WORDS, *letters, *"?[]"]
    names = dict.fromkeys([*names, *(f"##{letter}" for letter in letters)])
    return tf.BertTokenizer(vocab={name: index for index, name in enumerate(names)})


def vicuna_tokenizer():
    """With InstructBLIP's oddities: </s> begins a prompt, but LLaMA's template still says <s>."""
    names = ["<unk>", "<s>", "</s>", "▁", *string.ascii_letters, *"?</>"]
    vocab = {name: index for index, name in enumerate(names)}
    tokenizer = tf.LlamaTokenizer(vocab=vocab, merges=[], add_bos_token=True)
    tokenizer.add_special_tokens({"pad_token": "[PAD]", "bos_token": "</s>"})
    return tokenizer


def t5_tokenizer():
    names = ["<pad>", "</s>", "<unk>", "▁", *string.ascii_letters, "?", *(f"▁{x}" for x in WORDS)]
    return tf.T5Tokenizer(vocab=[(name, -1.0) for name in names], extra_ids=0)


def randomise(model, seed=0):
    """Give every tensor, norms and biases too, values that show if it lands in the wrong place."""
    generator = torch.Generator().manual_seed(seed)
    for name, tensor in model.named_parameters():
        is_scale = "norm" in name.lower() and name.endswith("weight")
        tensor.data = 0.25 * torch.randn(tensor.shape, generator=generator) + is_scale
    return model


def write_bert(folder):
    tokenizer = bert_tokenizer(["[unused0]"])  # Its ids differ from the Q-Former's.
    config = tf.BertConfig(**LAYERS, hidden_size=20, vocab_size=len(tokenizer))
    randomise(tf.BertForPreTraining(config)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def write_source(kind, folder):
    images = tf.BlipImageProcessorPil(size={"height": SIDE, "width": SIDE})
    words = bert_tokenizer()
    qformer = {**LAYERS, "hidden_size": 16, "vocab_size": len(words) + 1, "num_hidden_layers": 3}
    if kind == "blip":
        ids = {"bos_token_id": len(words), "sep_token_id": words.sep_token_id}
        vision = {**VISION, "hidden_size": 16}  # BLIP needs one width throughout.
        config = tf.BlipConfig(vision_config=vision, text_config={**qformer, **ids})
        randomise(tf.BlipForQuestionAnswering(config)).save_pretrained(folder)
        tf.BlipProcessor(images, words).save_pretrained(folder)
        return
    tokenizer = vicuna_tokenizer() if kind == "vicuna" else t5_tokenizer()
    processor = tf.InstructBlipProcessor(images, tokenizer, words, num_query_tokens=4)
    if kind == "vicuna":
        ids = {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": -1}
        sizes = {**LAYERS, "hidden_size": 64, "intermediate_size": 64}
        text = tf.LlamaConfig(**sizes, **ids, vocab_size=len(tokenizer))
    else:
        sizes = {"d_model": 24, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2}
        flan = {
            "feed_forward_proj": "gated-gelu",
            "dense_act_fn": "gelu",
            "tie_word_embeddings": False,
        }
        text = tf.T5Config(**sizes, **flan, decoder_start_token_id=0, vocab_size=len(tokenizer))
    config = tf.InstructBlipConfig(
        vision_config=VISION,
        qformer_config=qformer,
        text_config=text,
        num_query_tokens=4,
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
    )
    model = tf.InstructBlipForConditionalGeneration(config)
    head = model.language_model.lm_head
    head.weight = torch.nn.Parameter(head.weight.detach().clone())  # Flan-T5's is its own.
    model.generation_config.pad_token_id = None
    randomise(model).save_pretrained(folder, max_shard_size="60KB")
    processor.save_pretrained(folder)


def open_gates(model, seed=1):
    """Closed gates hide every fault in the parts behind them."""
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for name, module in model.named_modules():
            new = "_modulator" in name or "hierarchy" in name or isinstance(module, Gate)
            if new and isinstance(module, torch.nn.Linear):
                for tensor in module.parameters():
                    noise = torch.randn(tensor.shape, generator=generator)
                    tensor.copy_(noise * module.in_features**-0.5)
    return model


def load(root, kind, gates_open=True, dtype=torch.float64, **config):
    """Return a model whose banks overflow after a few frames, and its processor."""
    where = {"prompt_encoder": root / "bert"}
    model = HierarQModel.from_pretrained(root / kind, dtype=dtype, **where, **SLOTS | config)
    processor = HierarQProcessor.from_pretrained(root / kind, **where)
    return open_gates(model) if gates_open else model, processor


def video(frames, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (frames, SIDE, SIDE, 3), np.uint8)
