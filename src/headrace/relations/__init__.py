"""Datalog in Soufflé's syntax, evaluated by kernels on any device."""
