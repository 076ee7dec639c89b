"""The commands and their flags. Their work is done in the folders beside this one."""
