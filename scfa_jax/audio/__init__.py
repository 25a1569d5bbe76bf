"""From audio files to samples and log-Mel features. Nothing here imports JAX."""
