"""The training state, its step on one device or many, and the loop over epochs."""
