"""From a program to the constraints of the points-to analysis."""
