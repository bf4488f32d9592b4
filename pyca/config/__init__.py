"""The config file as pydantic models."""
