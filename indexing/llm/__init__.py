"""Asking a language model: prompts, servers, the cache and the budget."""
