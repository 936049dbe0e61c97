# What `sweep run --cluster slurm` asks for in each worker job. Copy it to ~/.config/dask/.
jobqueue:
  slurm:
    cores: 16
    processes: 1 # The solvers release the GIL. For a regularizer of your own, match `cores`.
    memory: 8GB
    walltime: "01:00:00"
    # queue: compute
    # account: my-project
    # interface: ib0
    # The TLS keys go beside the cube, unless you name a folder. Keep the quotes: a bare ~ is null.
    # shared-temp-directory: "~"
