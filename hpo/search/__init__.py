"""Deciding what to train next. Nothing here does I/O or reads a clock."""
