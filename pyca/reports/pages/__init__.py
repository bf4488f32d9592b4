"""The HTML pages, their charts, and the dashboard that serves one."""
