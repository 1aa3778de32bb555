"""A run's record in local files, and the trackers that mirror it."""

from runner.tracking.record import Record, Tracker, no_tracker

__all__ = ["Record", "Tracker", "no_tracker"]
