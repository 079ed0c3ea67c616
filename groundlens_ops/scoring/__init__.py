"""One batch scorer, and the job around it."""
