# accelerate launch --config_file examples/accelerate/one_gpu.yaml examples/finetune.py ...
compute_environment: LOCAL_MACHINE
distributed_type: "NO"
mixed_precision: bf16
num_processes: 1
