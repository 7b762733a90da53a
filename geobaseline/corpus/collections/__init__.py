"""Listing, sampling and downloading geotagged videos from public collections."""
