"""The store, and the only place with SQL. Its functions take an open transaction; `Store` runs them."""
