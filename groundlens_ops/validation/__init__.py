"""Reference pairs through Great Expectations, with failing rows set aside."""
