"""`pyca doctor`: everything that can be tested without trading, each fault with its fix."""
