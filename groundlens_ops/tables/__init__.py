"""Read and publish Arrow tables: files and databases."""
