"""Work on the database as a whole, which differs most between SQLite and PostgreSQL."""
