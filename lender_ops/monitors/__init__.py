"""The nightly checks: data health, drift, decision rates and performance."""
