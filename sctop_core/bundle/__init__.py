"""A basis as stored: the manifest that vouches for its files, and what each format version puts in them."""
