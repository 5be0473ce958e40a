"""From a recipe and its labelled cells, the atlas, to a bundle."""
