"""The tables and figures of simulations and sweeps."""
