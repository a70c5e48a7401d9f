"""Where a simulation runs: devices, chunks and hosts."""
