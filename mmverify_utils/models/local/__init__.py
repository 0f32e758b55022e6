"""Models that run in this process. Only this package imports torch."""
