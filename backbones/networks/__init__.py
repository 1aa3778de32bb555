"""The layers and networks that backbones share."""
