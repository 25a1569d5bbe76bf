"""Speech recognition: from a bare recording to a transcript."""
