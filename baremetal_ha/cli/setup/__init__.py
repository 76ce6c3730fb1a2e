"""`baremetal-ha setup` and `baremetal-ha user`: the service on this machine."""
