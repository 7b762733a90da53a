"""Probing, decoding, re-encoding and generating videos, photos and audio recordings."""
