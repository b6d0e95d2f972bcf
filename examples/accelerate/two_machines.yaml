# Run on each machine, with its --machine_rank and the first one's --main_process_ip.
# Both must see the same --output folder.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
mixed_precision: bf16
num_machines: 2
num_processes: 8  # Over both machines.
machine_rank: 0
main_process_ip: 127.0.0.1
main_process_port: 29500
rdzv_backend: static
same_network: true
