"""Making collections: running pretrained models, and training families of small ones."""
