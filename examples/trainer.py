"""Fine-tune a chat model with Transformers' `Trainer` and LoRA.

    python examples/trainer.py TABLE.jsonl OUTPUT [MODEL]

Each row of the table has `video` (a path), `question` and `answer`. For a complete trainer, with
checked tables, cached frames and scores, see finetune.py.
"""

import sys

from datasets import load_dataset
from peft import LoraConfig, get_peft_model
from transformers import Trainer, TrainingArguments

from hierarq_hf import HierarQChatModel, HierarQChatProcessor, VideoCollator

# The VLM's language model, and not its ViT or the SigLIP that glances.
LORA_TARGETS = r"vlm\..*(text_model|language_model)\..*\.(q_proj|v_proj)"


def main(table: str, output: str, name: str = "hierarq-chat") -> None:
    processor = HierarQChatProcessor.from_pretrained(name, speech=False)
    # A model that has been taught its answers gives those, from only pictures and its prompt.
    off = dict.fromkeys(["computed_answers", "lettered_options", "briefing", "screen_text"], False)
    model = HierarQChatModel.from_pretrained(name, **off)
    model = get_peft_model(model, LoraConfig(target_modules=LORA_TARGETS, task_type="CAUSAL_LM"))
    settings = TrainingArguments(
        output,
        learning_rate=2e-4,
        per_device_train_batch_size=2,
        remove_unused_columns=False,  # The collator reads them.
    )
    rows = load_dataset("json", data_files=table, split="train")
    Trainer(model, settings, VideoCollator(processor, num_frames=16), rows).train()
    model.merge_and_unload().save_pretrained(output)
    processor.save_pretrained(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
