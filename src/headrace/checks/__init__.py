"""What users ask of a program: call graphs, slices, taint paths and queries."""
