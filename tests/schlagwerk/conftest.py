from tests.history import past  # noqa: F401
