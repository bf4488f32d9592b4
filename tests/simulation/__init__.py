"""A seeded, hostile world around the real engine, ledger and Gemini client."""
