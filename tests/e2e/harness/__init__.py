"""What the end-to-end tests share: a real local cluster, its jobs, and a way to wait for them."""
