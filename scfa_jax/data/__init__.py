"""From conversations to batches: the feature store, the plan of steps, and packing."""
