"""Operands in memory: the arrays of NumPy, PyTorch, CuPy and JAX, behind one interface."""
