"""The borrow rules applied to rustc's facts, with corrections for what those leave out."""
