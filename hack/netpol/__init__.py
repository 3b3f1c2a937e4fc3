"""NetworkPolicy for the cluster from binaries, enforced with nftables. It knows nothing of Pinfold."""
