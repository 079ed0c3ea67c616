"""The columns that stages exchange: input rows, scored rows, ids and passages."""
