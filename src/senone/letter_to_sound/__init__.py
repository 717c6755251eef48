"""From the letters or phones of any language to the broad phones of the built-in model."""
