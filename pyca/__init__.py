"""Dollar-cost averaging on Gemini or Kraken. The public Python API is `pyca.analytics` and `pyca.history.load`."""
