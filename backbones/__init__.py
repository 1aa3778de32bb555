"""The networks and the way each one forms its batches, one module per method."""
