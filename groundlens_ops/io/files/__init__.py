"""Read the files that users bring, and write our own."""
