"""Give a model the briefing and the memory's tools. Usage: function_tools.py MODEL PROMPT"""

import sys

from openai import OpenAI

from toldonce import Memory

model, prompt = sys.argv[1:]
client = OpenAI()

with Memory() as memory:
    tools = memory.call("tools", format="openai").tools
    messages = [
        {"role": "system", "content": f"You help with this project.\n\n{memory.context().text}"},
        {"role": "user", "content": prompt},
    ]
    while True:
        answer = client.chat.completions.create(model=model, messages=messages, tools=tools).choices[0].message
        if not answer.tool_calls:
            break
        messages.append(answer)
        for call in answer.tool_calls:
            result = memory.tool(call.function.name, call.function.arguments)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    print(answer.content)
