# The weights and the optimiser's state are shared out among the GPUs. For Vicuna models.
compute_environment: LOCAL_MACHINE
distributed_type: FSDP
mixed_precision: bf16
num_processes: 4
fsdp_config:
  fsdp_version: 2
  # Only the language model's layers are units of their own. A Q-Former is
  # called once for each chunk of frames, so processes with unequal videos would wait on each other.
  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP
  fsdp_transformer_layer_cls_to_wrap: LlamaDecoderLayer
  # The ViT also runs outside the forward pass, to fill the feature cache.
  fsdp_ignored_modules: ".*vision_model"
  fsdp_reshard_after_forward: true
  fsdp_cpu_ram_efficient_loading: false
  fsdp_activation_checkpointing: false  # The recipe's `checkpointing` does this, over time.
  fsdp_offload_params: false
