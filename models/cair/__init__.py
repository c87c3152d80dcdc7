"""CAIR, the gap filler: a BiGRU interpolates, then a Transformer refines."""
