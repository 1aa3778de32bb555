"""Losses on training labels, and the pacing of their strength."""
