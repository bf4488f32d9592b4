"""Replaying a config through the real engine, and searching for a better one."""
