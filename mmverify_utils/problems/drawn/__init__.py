"""Problems that this project draws from a seed."""
