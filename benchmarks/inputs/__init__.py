"""Outside programs and their facts, downloaded or generated at first use and kept under `.bench/`."""
