"""A speech encoder that mixes the layers of Whisper's frozen encoder."""
