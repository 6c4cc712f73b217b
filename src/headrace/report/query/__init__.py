"""The relations and the findings of a query, in each format."""
