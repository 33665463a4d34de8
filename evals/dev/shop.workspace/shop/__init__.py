"""The Larkspur shop."""
