"""BERT-family and Whisper encoders in Flax, and their weights."""
