"""Utterance encoders. `base.py` has their interface, and `registry.py` lists the kinds."""
