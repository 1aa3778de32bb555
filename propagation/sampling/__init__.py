"""Samplers that turn a graph into per-layer CSR blocks."""
