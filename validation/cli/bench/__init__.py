"""Bandwidth beside the roof and the peers, and the speed of the harness itself."""
