"""Compares results with the librarians' own indexing."""
