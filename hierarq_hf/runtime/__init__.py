"""What every tool and face runs on: devices, loading models, errors and signals."""
