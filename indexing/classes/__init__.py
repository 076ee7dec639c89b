"""Proposes a record's classes in one scheme."""
