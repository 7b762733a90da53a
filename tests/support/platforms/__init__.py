"""Fake Prolific and MTurk servers, and harnesses that run a study against them."""
