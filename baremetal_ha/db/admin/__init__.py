"""Work on the database as a whole: schema, backups, keys and purging."""
