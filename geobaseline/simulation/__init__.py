"""Simulated workers, and the rehearsal and demo studies that use them."""
