"""Appointment booking."""
