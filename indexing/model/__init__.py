"""A model: a vocabulary, what was learned from indexed records, and the class schemes."""
