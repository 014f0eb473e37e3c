"""The parts of `peers.py` that run in the project's own environment."""
