"""`baremetal-ha ramdisk`: builds or fetches the kernel and ramdisk of the agent."""
