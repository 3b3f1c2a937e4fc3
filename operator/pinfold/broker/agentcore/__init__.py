"""The harness `agentcore`: turns that Amazon Bedrock AgentCore runs. Only `signing` imports boto3."""
