"""The library science: records, vocabularies, agents, searches, models and formats."""
