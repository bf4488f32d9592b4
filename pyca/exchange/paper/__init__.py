"""A paper exchange: one matching core for dry runs, backtests and the practice server."""
