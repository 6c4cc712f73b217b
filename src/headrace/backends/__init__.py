"""The devices that run validated programs."""
