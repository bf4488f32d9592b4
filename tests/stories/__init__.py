"""Short stories through the real engine, each held to a transcript of all that it did.

Other tests check one promise each. These check the rest: each word that the owner is told, each request to
the exchange, and each value that is stored. After a change that is meant, run them with PYCA_RETELL=1, and
read the difference in `told/` before committing it.
"""
