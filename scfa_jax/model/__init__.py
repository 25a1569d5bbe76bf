"""SCFA as Flax modules: a batch in, logits out, and no I/O."""
