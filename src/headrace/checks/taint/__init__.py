"""Whether outside input can reach a dangerous call, and how."""
