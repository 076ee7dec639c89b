"""Searches, agents and routing rules from other packages."""
