"""Read from databases, and publish tables in them."""
