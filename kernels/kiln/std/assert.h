// assert is built into both devices.
