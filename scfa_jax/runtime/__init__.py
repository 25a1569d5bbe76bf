"""What depends on the machine: its devices, other hosts, and kernels and tuning for the CPU."""
