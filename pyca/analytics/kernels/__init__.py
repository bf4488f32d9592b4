"""A folder for each kernel: `api.py` checks the arguments, and calls `cpu.py` or `gpu.py`.

These paths are private. Users import from `pyca.analytics`.
"""
