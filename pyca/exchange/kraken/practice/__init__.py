"""Kraken's face for the paper exchange."""
