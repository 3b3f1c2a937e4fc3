"""What runs and Agents bring into a sandbox: input files and skills."""
