"""SQLite: schema, migrations and queries. Saving something announces it, once it is committed."""
