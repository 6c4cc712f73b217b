"""The least and the greatest value of each integer variable at each node."""
