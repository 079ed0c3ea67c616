"""Files, buckets and databases, read and written as Arrow tables."""
