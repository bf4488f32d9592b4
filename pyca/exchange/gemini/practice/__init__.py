"""Gemini's face for the paper exchange."""
