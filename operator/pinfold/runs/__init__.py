"""The engine's reconcilers: from an AgentRun to a claim, a bound worker, a turn and a status."""
