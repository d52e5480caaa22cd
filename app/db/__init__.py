"""Tables, queries, the queue and the private PostgreSQL."""
