"""How values flow through a C program, which slices and taint paths share."""
