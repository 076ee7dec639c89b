"""Settings come from flags, then SCHLAGWERK_* variables, the settings page and schlagwerk.toml."""

from schlagwerk.settings.fields import Settings
from schlagwerk.settings.loading import FILE_NAME, FROM_PAGE, from_variables, load_settings

__all__ = ["FILE_NAME", "FROM_PAGE", "Settings", "from_variables", "load_settings"]
