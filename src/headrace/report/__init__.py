"""Results as text and JSON. Nothing here imports an analysis at run time, so a failed import can be reported too."""
