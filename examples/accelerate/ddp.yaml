# A whole model on each GPU. Pass --num_processes to accelerate launch for another number of them.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
mixed_precision: bf16
num_processes: 4
