"""Templates in CUDA C, which compute a contraction as a batch of matrix products."""
