"""The PostgreSQL tables and the object store."""
