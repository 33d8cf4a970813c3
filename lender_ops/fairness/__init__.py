"""Disparities, proxies and the gate. No other package analyses protected attributes."""
