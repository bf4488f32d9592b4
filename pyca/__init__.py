"""Dollar-cost averaging on Gemini. The public Python API is `pyca.analytics` and `pyca.history.load`."""
