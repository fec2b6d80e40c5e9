"""Latency measurements: one file per kind of device, and one row schema for all."""
