"""`pyca demo`: the engine and the real client against the practice exchange, on a fast clock."""
