# A Slurm job for each run of a sweep: -m hydra/launcher=slurm. It has not run on a real cluster.
defaults:
  - submitit_slurm

timeout_min: 60
cpus_per_task: 8
mem_gb: 16
array_parallelism: 32
# Set these for your cluster.
partition: null
gpus_per_node: null
