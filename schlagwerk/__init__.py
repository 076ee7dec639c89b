"""Subject indexing for library catalogues."""
