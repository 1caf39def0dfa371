"""The stages of a recipe, over one experiment or a sweep of them."""
