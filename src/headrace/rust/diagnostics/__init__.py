"""Findings and live ranges in the source's terms. The facts say what is wrong; the MIR says where, and names it."""
