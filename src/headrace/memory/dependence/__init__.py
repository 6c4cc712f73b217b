"""How values flow through a program, which slices and taint paths share."""
