"""Whole jobs: prepare the data, train, and score."""
