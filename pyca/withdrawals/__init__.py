"""Moving coins to the owner's wallet: a process, a key and a journal of its own, and nothing of the engine."""
