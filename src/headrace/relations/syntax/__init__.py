"""From Soufflé's syntax to the normal form of `relations.rules`, one pass a file. `relations.reading` runs them."""
