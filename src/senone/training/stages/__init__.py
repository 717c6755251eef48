"""The built-in stages of a recipe. `senone.training` exports them."""
