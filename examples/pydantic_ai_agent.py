"""A Pydantic AI agent with memory. Usage: pydantic_ai_agent.py MODEL PROMPT"""

import sys

from pydantic_ai import Agent

from toldonce.adapters.pydantic_ai import Toldonce

model, prompt = sys.argv[1:]


def shell(command: str) -> str:
    """Run a shell command."""
    print(f"$ {command}")
    return "Exit code 0."  # this example runs nothing


with Toldonce() as memory:
    agent = Agent(model, tools=[shell], capabilities=[memory])
    print(agent.run_sync(prompt).output)
