"""The threaded back end on numpy memory."""
