"""From a turn's text and sound to unpadded arrays."""
