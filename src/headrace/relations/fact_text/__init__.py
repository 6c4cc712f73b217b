"""The kernels that turn delimited text into columns and back. They run on `cpu`, where the files are."""
