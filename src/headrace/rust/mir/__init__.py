"""rustc's NLL MIR dumps, which say what each point of the facts does, and where it is in the source."""
