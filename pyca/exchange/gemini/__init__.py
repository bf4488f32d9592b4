"""Gemini's REST API."""
