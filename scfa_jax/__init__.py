"""Emotion recognition in spoken conversations with SCFA."""
