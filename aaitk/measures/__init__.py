"""What goes in a paper: one row for each token, with the landmarks of its gesture."""
