"""Kraken's spot REST API: the client, and its face for the paper exchange."""
