"""A run's folder: its settings, the model's inputs, checkpoints and logs."""
