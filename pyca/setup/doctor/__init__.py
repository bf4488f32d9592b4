"""`pyca doctor`: everything that can be tested before any rule trades, each fault with its fix."""
