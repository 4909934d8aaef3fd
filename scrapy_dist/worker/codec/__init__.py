"""Requests as bytes. A value comes back with its exact type, or is not encoded at all."""
