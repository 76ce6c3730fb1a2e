"""Timelines, alarms and explanations."""
