"""Predictions and scores for people to read: files, terminal tables and HTML pages."""
