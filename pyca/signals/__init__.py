"""Candles in, signals out: finding, checking and running plugins. Importing this loads no NumPy."""
