"""Headings, class schemes and the concordances between them."""
