"""The Hydra config groups, shipped as package data."""
