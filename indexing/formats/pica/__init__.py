"""PICA+."""
