"""Scalar ops: kernels inline them, and outside a kernel they apply to arrays."""
