"""Learning from records that librarians have indexed."""
