"""Sweeps: from overrides to jobs, and from jobs to finished runs, here or on Slurm."""
