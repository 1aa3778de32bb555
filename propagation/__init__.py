"""Graph mathematics with nothing learned: sparse products, diffusion and sampling."""
