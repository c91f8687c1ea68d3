"""Index notation, its identities, and the search for a short form."""
