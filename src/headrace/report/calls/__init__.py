"""A call graph, or the answer to a question about it, in each format."""
