"""One interface to local and served models, with every call stored."""
