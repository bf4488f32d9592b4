"""The trading process: the looper, reload, watchdog, alerts and the analytics child."""
