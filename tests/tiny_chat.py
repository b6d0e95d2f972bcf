"""Small random VLMs of five families with their real processor classes, and a small SigLIP."""

import numpy as np
import tokenizers
import torch
import transformers as tf

from hierarq_hf import HierarQChatModel, HierarQChatProcessor

from .tiny import randomise

VLMS = ("smolvlm", "qwen3_vl", "gemma3", "llava_onevision", "internvl")
LAYERS = {"num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
TEXT = {**LAYERS, "hidden_size": 64, "intermediate_size": 64, "num_key_value_heads": 2}
VISION = {**LAYERS, "hidden_size": 16, "image_size": 16, "patch_size": 4}
SQUARE = {"height": 16, "width": 16}


def template(start, opens, picture, closes, answer_opens, pictures_first=False):
    """A chat template in a family's manner. ROLE in `opens` stands for the speaker."""
    pictures = f"{{% if part.type == 'image' %}}{{{{ {picture!r} }}}}{{% endif %}}"
    words = "{% if part.type == 'text' %}{{ part.text }}{% endif %}"
    loops = [pictures, words] if pictures_first else [pictures + words]
    content = "".join(f"{{% for part in turn.content %}}{x}{{% endfor %}}" for x in loops)
    return (
        f"{{{{ {start!r} }}}}{{% for turn in messages %}}"
        f"{{{{ {opens!r}.replace('ROLE', turn.role) }}}}"
        f"{content}{{{{ {closes!r} }}}}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}{{{{ {answer_opens!r} }}}}{{% endif %}}"
    )


def chatml(picture, **options):
    return template(
        "", "<|im_start|>ROLE\n", picture, "<|im_end|>\n", "<|im_start|>assistant\n", **options
    )


def byte_tokenizer(end, others=(), start=None, **named):
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    core = tokenizers.Tokenizer(tokenizers.models.BPE({x: i for i, x in enumerate(alphabet)}, []))
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = tokenizers.decoders.ByteLevel()
    core.add_special_tokens(list(others))
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="<pad>", eos_token=end, bos_token=start, **named
    )


def smolvlm():
    specials = "<image>", "<fake_token_around_image>", "<global-img>", "<video>", "<|im_start|>"
    words = byte_tokenizer("<end_of_utterance>", specials, "<|im_start|>")
    sizes = {"size": {"longest_edge": 32}, "max_image_size": {"longest_edge": 16}}
    chat = template("<|im_start|>", "ROLE: ", "<image>", "<end_of_utterance>\n", "assistant:")
    parts = tf.SmolVLMImageProcessor(**sizes), words, tf.SmolVLMVideoProcessor(**sizes)
    text = tf.LlamaConfig(**TEXT, vocab_size=len(words), pad_token_id=words.pad_token_id)
    ids = {
        "image_token_id": words.convert_tokens_to_ids("<image>"),
        "pad_token_id": words.pad_token_id,
    }
    config = tf.SmolVLMConfig(vision_config=VISION, text_config=text, scale_factor=2, **ids)
    return config, tf.SmolVLMProcessor(*parts, image_seq_len=4, chat_template=chat)


def qwen3_vl():
    names = {"image": "<|image_pad|>", "video": "<|video_pad|>"}
    names |= {"vision_start": "<|vision_start|>", "vision_end": "<|vision_end|>"}
    words = byte_tokenizer("<|im_end|>", ["<|im_start|>", *names.values()])
    sizes = {"patch_size": 4, "size": {"shortest_edge": 64, "longest_edge": 1024}}
    parts = tf.Qwen2VLImageProcessor(**sizes), words, tf.Qwen3VLVideoProcessor(**sizes)
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [6, 5, 5]}
    text = {**TEXT, "vocab_size": len(words), "head_dim": 32, "rope_parameters": rope}
    vision = {
        "depth": 2,
        "hidden_size": 16,
        "intermediate_size": 32,
        "num_heads": 2,
        "patch_size": 4,
    }
    vision |= {
        "out_hidden_size": 64,
        "num_position_embeddings": 16,
        "deepstack_visual_indexes": [0],
    }
    ids = {f"{name}_token_id": words.convert_tokens_to_ids(x) for name, x in names.items()}
    chat = chatml("<|vision_start|><|image_pad|><|vision_end|>")
    config = tf.Qwen3VLConfig(text_config=text, vision_config=vision, **ids)
    return config, tf.Qwen3VLProcessor(*parts, chat_template=chat)


def gemma3():
    named = {
        "boi_token": "<start_of_image>",
        "eoi_token": "<end_of_image>",
        "image_token": "<image_soft_token>",
    }
    words = byte_tokenizer("<end_of_turn>", ["<start_of_turn>"], "<bos>", **named)
    chat = template(
        "<bos>",
        "<start_of_turn>ROLE\n",
        "<start_of_image>",
        "<end_of_turn>\n",
        "<start_of_turn>assistant\n",
    )
    text = {**TEXT, "vocab_size": len(words), "head_dim": 32, "sliding_window": 16}
    ids = {f"{name}_index": words.convert_tokens_to_ids(x) for name, x in named.items()}
    config = tf.Gemma3Config(text_config=text, vision_config=VISION, mm_tokens_per_image=4, **ids)
    images = tf.Gemma3ImageProcessor(size=SQUARE)
    return config, tf.Gemma3Processor(images, words, chat_template=chat, image_seq_length=4)


def llava_onevision():
    words = byte_tokenizer("<|im_end|>", ["<|im_start|>", "<image>", "<video>"])
    grid = {"image_grid_pinpoints": [[16, 16], [16, 32], [32, 32]]}
    parts = (
        tf.LlavaOnevisionImageProcessor(size=SQUARE, **grid),
        words,
        tf.LlavaOnevisionVideoProcessor(size=SQUARE),
    )
    ids = {f"{x}_token_index": words.convert_tokens_to_ids(f"<{x}>") for x in ("image", "video")}
    text, vision = (
        tf.Qwen2Config(**TEXT, vocab_size=len(words)),
        tf.SiglipVisionConfig(**VISION, vision_use_head=False),
    )
    config = tf.LlavaOnevisionConfig(text_config=text, vision_config=vision, **grid, **ids)
    options = {"num_image_tokens": 16, "vision_feature_select_strategy": "full"}
    return config, tf.LlavaOnevisionProcessor(
        *parts, chat_template=chatml("<image>", pictures_first=True), **options
    )


def internvl():
    named = {"start_image_token": "<img>", "end_image_token": "</img>"}
    named |= {"context_image_token": "<IMG_CONTEXT>", "video_token": "<video>"}
    words = byte_tokenizer("<|im_end|>", ["<|im_start|>"], **named)
    parts = tf.GotOcr2ImageProcessor(size=SQUARE), words, tf.InternVLVideoProcessor(size=SQUARE)
    text, image = (
        tf.Qwen2Config(**TEXT, vocab_size=len(words)),
        words.convert_tokens_to_ids("<IMG_CONTEXT>"),
    )
    config = tf.InternVLConfig(
        text_config=text, vision_config=VISION, image_token_id=image, image_seq_length=4
    )
    return config, tf.InternVLProcessor(
        *parts, image_seq_length=4, chat_template=chatml("<IMG_CONTEXT>\n")
    )


def write_vlm(family, folder):
    config, processor = globals()[family]()
    model = randomise(tf.AutoModelForImageTextToText.from_config(config))
    words = processor.tokenizer
    # A random model says any byte. This one says letters, which read the same after decoding.
    letters = words.convert_tokens_to_ids(list("abcdefghijklmnopqrstuvwxyz"))
    model.generation_config = tf.GenerationConfig(
        eos_token_id=words.eos_token_id,
        pad_token_id=words.pad_token_id,
        max_new_tokens=6,
        suppress_tokens=[x for x in range(len(words)) if x not in letters],
    )
    model.save_pretrained(folder)
    processor.save_pretrained(folder)


def write_siglip(folder):
    words = byte_tokenizer("<eos>")
    ids = {
        "pad_token_id": words.pad_token_id,
        "bos_token_id": None,
        "eos_token_id": words.eos_token_id,
    }
    text = {
        **LAYERS,
        **ids,
        "hidden_size": 16,
        "vocab_size": len(words),
        "max_position_embeddings": 48,
    }
    model = randomise(tf.SiglipModel(tf.SiglipConfig(text_config=text, vision_config=VISION)))
    model.logit_scale.data.fill_(3.0)
    model.save_pretrained(folder)
    words.save_pretrained(folder)


def load(root, family="smolvlm", dtype=torch.float32, **config):
    """Return a model whose banks and timelines overflow after a few frames, and its processor."""
    sizes = {"long_slots": 4, "segments": 6, "pictures": 3, "chunk_frames": 4}
    sizes |= {"calibration": {}} | config  # As the default VLM has.
    model = HierarQChatModel.from_pretrained(
        root / family, glancer=root / "siglip", dtype=dtype, **sizes
    )
    return model, HierarQChatProcessor.from_pretrained(root / family)


def video(frames, seed=0):
    """Each frame has a colour of its own, so that their glances differ."""
    rng = np.random.default_rng(seed)
    colours = rng.integers(0, 200, (frames, 1, 1, 3), np.uint8)
    return colours + rng.integers(0, 56, (frames, 16, 24, 3), np.uint8)
