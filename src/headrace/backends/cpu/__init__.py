"""Native code through LLVM, on all cores."""
