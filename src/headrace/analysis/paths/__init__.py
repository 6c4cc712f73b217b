"""IFDS: reachability along the paths of a supergraph on which every return matches its call."""
