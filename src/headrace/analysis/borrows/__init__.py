"""Region-based borrow rules: initialisation, outlives constraints, liveness and the scopes of loans."""
