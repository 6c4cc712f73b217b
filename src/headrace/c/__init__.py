"""Call graphs, slices and taint paths for C, from LLVM bitcode."""
