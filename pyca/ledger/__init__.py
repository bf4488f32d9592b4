"""What pyca remembers: books, slots, orders, fills and events, in SQLite. Only the daemon writes it."""
