"""Errors, settings, safe file handling and process set-up."""
