"""Pure decisions: what is due, what it may spend, and at what price. No I/O and no clock."""
