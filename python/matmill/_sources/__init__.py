"""Operands that are read in blocks: files, stores and other libraries' lazy arrays."""
