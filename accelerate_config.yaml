# accelerate launch --config_file accelerate_config.yaml [--num_processes N] launch/train.py OPTIONS
compute_environment: LOCAL_MACHINE
# Also right for CPUs, where tivgan connects the ranks over gloo. MULTI_CPU would start only one process.
distributed_type: MULTI_GPU
# One rank a GPU or, without GPUs, one a core.
num_processes: auto
num_machines: 1
machine_rank: 0
rdzv_backend: static
same_network: true
# Precision is a setting of the run (--precision), so that it stays the same however the run is resumed.
mixed_precision: "no"
