"""`pyca demo`: the engine and the Gemini client against the practice exchange, on a fast clock."""
