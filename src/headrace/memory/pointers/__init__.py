"""From a C program to the constraints of the points-to analysis."""
