"""From conversations to batches: features, windows, the plan of steps, and packing."""
